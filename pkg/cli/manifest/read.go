// Package manifest reads and writes files of Kubernetes objects, and says on
// which line of such a file a fault lies.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// Stdin is the file name that stands for standard input.
	Stdin = "-"
	// maxFileBytes keeps a data set that was named by mistake out of memory.
	maxFileBytes = 32 << 20
	// maxObjectBytes is the most that an API server takes in one request.
	maxObjectBytes = 3 << 20
)

// Extensions are those of the files that Read takes from a folder.
var Extensions = []string{"yaml", "yml", "json"}

// Read returns the documents of the named files and folders that could be read, and the faults of the rest.
func Read(names []string, stdin io.Reader) ([]*Document, Faults) {
	var documents []*Document
	var faults Faults
	for _, name := range names {
		for _, file := range filesIn(name) {
			found, bad := readFile(file, stdin)
			documents, faults = append(documents, found...), append(faults, bad...)
		}
	}
	return documents, faults
}

// filesIn lists the manifests of a folder. For anything else it returns the name.
func filesIn(name string) []string {
	entries, _ := os.ReadDir(name)
	var files []string
	for _, entry := range entries {
		if !entry.IsDir() && slices.Contains(Extensions, strings.TrimPrefix(filepath.Ext(entry.Name()), ".")) {
			files = append(files, filepath.Join(name, entry.Name()))
		}
	}
	if name == Stdin || len(files) == 0 {
		return []string{name}
	}
	return files
}

func readFile(name string, stdin io.Reader) ([]*Document, Faults) {
	if name == Stdin {
		return Parse("<stdin>", stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, unreadable(name, err)
	}
	defer func() { _ = file.Close() }()
	return Parse(name, file)
}

func unreadable(name string, err error) Faults {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return Faults{{File: name, Message: "cannot be read: " + err.Error()}}
}

// lineEnds also drops the byte-order marks that joining files leaves in the middle.
var lineEnds = strings.NewReplacer("\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n", "\r", "\n")

// Parse reads the YAML or JSON documents of one file. The items of a list count as documents.
func Parse(name string, input io.Reader) ([]*Document, Faults) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return nil, unreadable(name, err)
	}
	if len(data) > maxFileBytes {
		return nil, Faults{{File: name, Message: fmt.Sprintf("is larger than %d MiB; if it is a manifest, split it", maxFileBytes>>20)}}
	}
	text := lineEnds.Replace(string(data))
	sections, fault := split(name, text)
	if fault != nil {
		return nil, Faults{*fault}
	}
	var documents []*Document
	var faults Faults
	var comments []string
	for _, section := range sections {
		found, bad := section.parse()
		if text := strings.TrimSpace(section.text); len(found) > 0 {
			found[0].before, comments = comments, nil
		} else if strings.HasPrefix(text, "#") {
			comments = append(comments, text+"\n")
		}
		documents, faults = append(documents, found...), append(faults, bad...)
	}
	if len(documents) > 0 {
		documents[len(documents)-1].after = comments
	} else if len(faults) == 0 {
		faults = Faults{{File: name, Message: "holds no object; a manifest begins with apiVersion and kind"}}
	}
	return documents, faults
}

// section is the text between two document markers.
type section struct {
	file string
	// offset is the number of lines before it.
	offset int
	text   string
}

var marker = regexp.MustCompile(`^(---|\.\.\.|%YAML .*)(\s|$)`)

// split cuts a file at its document markers, so that one document's syntax error does not hide the others.
func split(file, text string) ([]section, *Fault) {
	var sections []section
	var number, offset, start, end int
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return nil, &Fault{File: file, Line: number, Message: "is not UTF-8 text; save the file as UTF-8"}
		}
		if found := marker.FindString(line); found != "" {
			sections = append(sections, section{file, offset, text[start:end]})
			start, offset = end+len(found), number-1+strings.Count(found, "\n")
		}
		end += len(line)
	}
	return append(sections, section{file, offset, text[start:]}), nil
}

func (s section) fault(line int, format string, args ...any) Faults {
	return Faults{{File: s.file, Line: s.offset + line, Message: fmt.Sprintf(format, args...)}}
}
