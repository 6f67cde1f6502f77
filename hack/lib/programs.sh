# shellcheck shell=bash
# Puts other projects' programs on PATH, installing under .cache/ what is missing.
: "${root:?}"

# use_conda NAME PACKAGE...
use_conda() {
  local prefix=$root/.cache/$1
  if [[ ! -f $prefix/installed ]]; then
    command -v micromamba >/dev/null || die "install micromamba, or put the programs of ${*:2} on PATH"
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${@:2}" >&2
    touch "$prefix/installed"
  fi
  PATH=$prefix/bin:$PATH
}

# use_kubernetes PROGRAM...: those programs and a kubectl, of 1.34 or later.
use_kubernetes() {
  if ! hash "$@" 2>/dev/null || [[ ! $(kubectl version --client 2>/dev/null) =~ Client\ Version:\ v1\.(3[4-9]|[4-9][0-9]) ]]; then
    use_conda kubernetes kubernetes-{client,node,server}=1.34.3
  fi
}

# use_etcd: 3.6 or later, which is newer than conda-forge's.
use_etcd() {
  if [[ ! $(etcd --version 2>/dev/null) =~ etcd\ Version:\ 3\.([6-9]|[1-9][0-9]) ]]; then
    CGO_ENABLED=0 go build -C "$root" -o "$root/.cache/etcd/etcd" go.etcd.io/etcd/server/v3
    PATH=$root/.cache/etcd:$PATH
  fi
}

# pack_image FLAG... [ENTRYPOINT...]: see hack/packimage.
pack_image() {
  CGO_ENABLED=0 GOOS='' GOARCH='' go build -C "$root/hack/packimage" -o "$root/.cache/packimage" .
  "$root/.cache/packimage" -arch "$(go env GOARCH)" "$@"
}
