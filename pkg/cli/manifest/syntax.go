package manifest

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

var (
	looksLikeJSON = regexp.MustCompile(`^\s*(\{\s*"|\[\s*\{)`)
	yamlError     = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
)

func (s section) parse() ([]*Document, Faults) {
	if !looksLikeJSON.MatchString(s.text) {
		return s.parseYAML()
	}
	documents, faults, err := s.parseJSON()
	if err == nil {
		return documents, faults
	}
	// YAML also takes JSON with comments or trailing commas.
	if documents, faults := s.parseYAML(); len(faults) == 0 {
		return documents, nil
	}
	end := len(strings.TrimSpace(s.text))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		end = min(int(syntax.Offset), end)
	}
	return nil, s.fault(1+strings.Count(s.text[:end], "\n"), "is not valid JSON: %v", err)
}

// parseYAML parses twice. The values come from kubectl's parser, so that "yes" and 0644
// mean what they mean there. Lines and comments come from the tree, which that parser lacks.
func (s section) parseYAML() ([]*Document, Faults) {
	var tree, extra yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(s.text))
	err := decoder.Decode(&tree)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err == nil {
		// Text that is indented less than the first line would otherwise be dropped.
		err = decoder.Decode(&extra)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, s.explain(err)
	}
	root := tree.Content[0]
	if root.Tag == "!!null" {
		return nil, nil
	}
	if faults := s.inspect(root); len(faults) > 0 {
		return nil, faults
	}
	data, err := kubeyaml.YAMLToJSON([]byte(s.text))
	if err != nil {
		return nil, s.explain(err)
	}
	root.HeadComment, root.FootComment = joinComments(tree.HeadComment, root.HeadComment), joinComments(root.FootComment, tree.FootComment)
	return s.objects(root, data, s.text)
}

// culprits are the usual causes of a syntax error, most of which cannot be seen on a screen.
var culprits = []struct {
	*regexp.Regexp
	message string
}{
	{regexp.MustCompile(`^[ -]*\t`), "is indented with a tab; YAML takes only spaces"},
	{regexp.MustCompile(`^[ -]*([\w.]+:)?[^\P{Zs} ]`), oddSpace},
	{regexp.MustCompile("^```"), "has a Markdown fence; remove the lines of ```"},
	{regexp.MustCompile(`^\s*(//|/\*)`), "has a comment that neither JSON nor YAML takes; remove it, or begin it with #"},
	{regexp.MustCompile(`^\s*\{\{`), placeholder},
}

const (
	oddSpace    = "has a no-break space, or the like; YAML takes only plain spaces"
	placeholder = "has a {{ }} placeholder; fill it in, or put it in quotes"
)

var control = regexp.MustCompile(`[^\P{Cc}\t\n\x{85}]`)

// explain turns a parser's complaint into a fault.
func (s section) explain(err error) Faults {
	line, problem := 1, err.Error()
	if parts := yamlError.FindStringSubmatch(problem); parts != nil {
		line, _ = strconv.Atoi(parts[1])
		line, problem = max(line, 1), parts[2]
	}
	number := 0
	for text := range strings.Lines(s.text) {
		if number++; control.MatchString(text) {
			return s.fault(number, "has a control character; remove it")
		}
		// The parser names a line next to the culprit or, for a tab, the start of the value that it spoils.
		near := number >= line-2 && (number <= line+1 || strings.Contains(problem, "tab"))
		for _, culprit := range culprits {
			if near && culprit.MatchString(text) {
				return s.fault(number, "%s", culprit.message)
			}
		}
	}
	return s.fault(line, "is not valid YAML: %s; check the indentation and quotes from here on", problem)
}

// parseJSON reads a stream of JSON values. It returns an error if the text is not one.
func (s section) parseJSON() (documents []*Document, faults Faults, err error) {
	values, trees := json.NewDecoder(strings.NewReader(s.text)), newJSONTrees(s.text)
	for {
		var data json.RawMessage
		if err := values.Decode(&data); errors.Is(err, io.EOF) {
			return documents, faults, nil
		} else if err != nil {
			return nil, nil, err
		}
		root := trees.next()
		var found []*Document
		bad := s.inspect(root)
		if len(bad) == 0 {
			found, bad = s.objects(root, appendJSON(nil, root), "")
		}
		documents, faults = append(documents, found...), append(faults, bad...)
	}
}

// inspect finds the faults of a tree that converting it to JSON would hide or choke on.
func (s section) inspect(root *yaml.Node) Faults {
	if expandedSize(root, map[*yaml.Node]int{}) > maxFileBytes {
		return s.fault(root.Line, "grows beyond %d MiB once its aliases are expanded; use fewer of them", maxFileBytes>>20)
	}
	var faults Faults
	walk(root, func(node *yaml.Node) {
		if node.Kind != yaml.MappingNode {
			return
		}
		seen := map[string]int{}
		for key := range entries(node) {
			switch first, twice := seen[key.Value]; {
			case key.Kind == yaml.MappingNode:
				faults = append(faults, s.fault(key.Line, placeholder)...)
			case key.Style == 0 && strings.IndexFunc(key.Value, unicode.IsSpace) == 0 && key.Value[0] > unicode.MaxASCII:
				faults = append(faults, s.fault(key.Line, oddSpace)...)
			case twice && key.Value == "apiVersion":
				faults = append(faults, s.fault(key.Line, `duplicate key "apiVersion", first on line %d; put a line of --- between objects`, s.offset+first)...)
				return
			case twice && key.Tag != "!!merge":
				faults = append(faults, s.fault(key.Line, "duplicate key %q, first on line %d; remove one", key.Value, s.offset+first)...)
			}
			seen[key.Value] = key.Line
		}
	})
	return faults
}

// expandedSize is roughly the size of a node once aliases are replaced, and stops growing past the limit.
func expandedSize(node *yaml.Node, anchors map[*yaml.Node]int) int {
	if node.Kind == yaml.AliasNode {
		return anchors[node.Alias]
	}
	size := 1 + len(node.Value)
	for _, child := range node.Content {
		size = min(size+expandedSize(child, anchors), maxFileBytes+1)
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size
}
