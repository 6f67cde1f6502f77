package apiserver

import (
	"net/http"
	"strconv"
	"strings"
)

// largePage is kubectl's default chunk size. A client that asks for less has a reason.
const largePage = 500

// withWholeTables answers a request for a large page of a table with the whole table, as the API lets a server
// do. Rows are small, and after ten pages kubectl's rate limit would make it wait 0.2 s for each one.
func withWholeTables(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Accept"), "as=Table") {
			query := r.URL.Query()
			if limit, _ := strconv.Atoi(query.Get("limit")); limit >= largePage && query.Get("includeObject") != "Object" {
				query.Del("limit")
				r = r.Clone(r.Context())
				r.URL.RawQuery = query.Encode()
			}
		}
		next.ServeHTTP(w, r)
	})
}
