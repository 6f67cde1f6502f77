package manifest

import (
	"encoding/json"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// walk visits a node and all below it, without following aliases.
func walk(node *yaml.Node, visit func(*yaml.Node)) {
	visit(node)
	for _, child := range node.Content {
		walk(child, visit)
	}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// entries yields the keys and values of a mapping, and nothing for any other node.
func entries(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if node = resolve(node); node == nil || node.Kind != yaml.MappingNode {
			return
		}
		for pair := range slices.Chunk(node.Content, 2) {
			if !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}

// lookup finds a key in a mapping, or in those merged into it. Role names come in any
// letter case, so it settles for another case if it must. Both results are nil if there is none.
func lookup(node *yaml.Node, name string) (key, value *yaml.Node) {
	for k, v := range entries(node) {
		switch {
		case k.Value == name:
			return k, resolve(v)
		case strings.EqualFold(k.Value, name):
			key, value = k, resolve(v)
		case k.Tag == "!!merge" && key == nil:
			key, value = lookup(v, name)
		}
	}
	return key, value
}

// jsonTrees makes YAML trees of valid JSON, some of whose escapes a YAML parser refuses.
type jsonTrees struct {
	decoder *json.Decoder
	text    string
	// line is the line on which the first `read` bytes end.
	line, read int
}

func newJSONTrees(text string) *jsonTrees {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return &jsonTrees{decoder: decoder, text: text, line: 1}
}

var zeroFraction = regexp.MustCompile(`\.0+$`)

func (t *jsonTrees) next() *yaml.Node {
	token, _ := t.decoder.Token()
	end := int(t.decoder.InputOffset())
	t.line, t.read = t.line+strings.Count(t.text[t.read:end], "\n"), end
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: t.line}
	switch token := token.(type) {
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for t.decoder.More() {
			node.Content = append(node.Content, t.next())
		}
		_, _ = t.decoder.Token()
	case string:
		node.Tag, node.Value, node.Style = "!!str", token, styleOf(token)
	case json.Number:
		// kubectl sends 2.0 as 2.
		node.Value = zeroFraction.ReplaceAllString(token.String(), "")
	case nil:
		node.Tag, node.Value = "!!null", "null"
	default:
		node.Value = fmt.Sprint(token)
	}
	return node
}

// appendJSON is the inverse of jsonTrees.next.
func appendJSON(data []byte, node *yaml.Node) []byte {
	if node = resolve(node); node.Tag == "!!str" {
		text, _ := json.Marshal(node.Value)
		return append(data, text...)
	}
	if node.Kind == yaml.ScalarNode {
		return append(data, node.Value...)
	}
	brackets, separators := "[]", ",,"
	if node.Kind == yaml.MappingNode {
		brackets, separators = "{}", ",:"
	}
	data = append(data, brackets[0])
	for i, child := range node.Content {
		if i > 0 {
			data = append(data, separators[i%2])
		}
		data = appendJSON(data, child)
	}
	return append(data, brackets[1])
}

// needsQuotes matches what kubectl, which reads YAML 1.1, would not take for a string
// though the encoder does, and text that a block cannot hold.
var needsQuotes = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|<<|=|[-+]?[0-9_]+(:[0-9_.]+)+)$|^\s|[\x{85}\x{2028}\x{2029}]`)

func styleOf(text string) yaml.Style {
	if needsQuotes.MatchString(text) {
		return yaml.DoubleQuotedStyle
	}
	return 0
}

func joinComments(comments ...string) string {
	return strings.Join(slices.DeleteFunc(comments, func(c string) bool { return c == "" }), "\n")
}
