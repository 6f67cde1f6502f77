package manifest

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
)

// trace records which node of the original each node stems from. Origin may be nil.
func (d *draft) trace(node, origin, original *yaml.Node) {
	if origin != nil && origin.Kind == node.Kind {
		d.origins[node] = origin
	} else {
		origin = &yaml.Node{}
	}
	if node.Kind == yaml.SequenceNode {
		for i, item := range node.Content[:min(len(node.Content), len(origin.Content))] {
			d.trace(item, resolve(origin.Content[i]), original)
		}
	}
	_, spec := lookup(d.root, "spec")
	for key, value := range entries(node) {
		originKey, originValue := lookup(origin, key.Value)
		if originKey == nil && (node == spec || slices.Contains(spec.Content, node) && !isRole(node)) {
			_, originSpec := lookup(original, "spec")
			originKey, originValue = moved(originSpec, key.Value)
		}
		if originKey != nil {
			d.origins[key] = originKey
		}
		d.trace(value, originValue, original)
	}
}

func isRole(node *yaml.Node) bool {
	key, _ := lookup(node, "template")
	return key != nil
}

// moved finds a role or a setting that another version keeps at another depth of spec.
func moved(spec *yaml.Node, name string) (key, value *yaml.Node) {
	if key, value := lookup(spec, name); key != nil {
		return key, value
	}
	for _, child := range entries(spec) {
		if key, value := lookup(child, name); key != nil {
			return key, value
		}
		for _, item := range resolve(child).Content {
			if _, role := lookup(item, "tfReplicaType"); role != nil && strings.EqualFold(role.Value, name) {
				return &yaml.Node{Line: item.Line}, resolve(item)
			}
		}
	}
	return nil, nil
}

// imitate gives the draft the order, spelling, anchors and comments of the original.
func (d *draft) imitate(original *yaml.Node) {
	walk(d.root, d.reorder)
	anchored := map[*yaml.Node]*yaml.Node{}
	walk(d.root, func(node *yaml.Node) {
		origin := d.origins[node]
		if origin == nil || origin.Anchor == "" {
			return
		}
		if first := anchored[origin]; first == nil {
			anchored[origin] = node
		} else if bytes.Equal(appendJSON(nil, first), appendJSON(nil, node)) {
			first.Anchor = origin.Anchor
			*node = yaml.Node{Kind: yaml.AliasNode, Alias: first, Value: origin.Anchor}
			delete(d.origins, node)
		}
	})
	placed := map[*yaml.Node]bool{}
	walk(d.root, func(node *yaml.Node) {
		origin := d.origins[node]
		if origin == nil {
			return
		}
		if !placed[origin] {
			node.HeadComment, node.LineComment, node.FootComment = origin.HeadComment, origin.LineComment, origin.FootComment
		}
		placed[origin] = true
		if node.Kind != yaml.ScalarNode {
			node.Style = origin.Style & yaml.FlowStyle
		} else if sameScalar(node, origin) {
			node.Tag, node.Value, node.Style = origin.Tag, origin.Value, origin.Style
		}
	})
	// A comment whose field is gone moves to the top.
	walk(original, func(origin *yaml.Node) {
		if !placed[origin] {
			d.root.HeadComment = joinComments(d.root.HeadComment, origin.HeadComment, origin.LineComment, origin.FootComment)
		}
	})
}

// reorder puts a mapping's keys in the original's order, with new short values first and new long ones last.
func (d *draft) reorder(node *yaml.Node) {
	if node.Kind != yaml.MappingNode || d.origins[node] == nil {
		return
	}
	place := func(pair []*yaml.Node) (line, column int) {
		if origin := d.origins[pair[0]]; origin != nil {
			return origin.Line, origin.Column
		}
		if pair[1].Kind == yaml.ScalarNode {
			return 0, 0
		}
		return math.MaxInt, 0
	}
	node.Content = slices.Concat(slices.SortedStableFunc(slices.Chunk(node.Content, 2), func(a, b []*yaml.Node) int {
		lineA, columnA := place(a)
		lineB, columnB := place(b)
		return cmp.Or(cmp.Compare(lineA, lineB), cmp.Compare(columnA, columnB))
	})...)
}

// sameScalar also knows that 0644 comes back from the API types as 420, and 0.5 of a CPU as 500m.
func sameScalar(node, origin *yaml.Node) bool {
	if node.Value == origin.Value {
		// The encoder cannot always write a folded block back.
		return origin.Style&yaml.FoldedStyle == 0
	}
	if number, err := strconv.ParseInt(origin.Value, 0, 64); err == nil && strconv.FormatInt(number, 10) == node.Value {
		return true
	}
	quantity, err := resource.ParseQuantity(origin.Value)
	return err == nil && quantity.String() == node.Value
}
