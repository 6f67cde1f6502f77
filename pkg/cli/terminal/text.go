// Package terminal puts text on a screen: it disarms what jobs wrote, adds
// colour where that is welcome, and redraws a block of lines in place.
package terminal

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// sequence matches the escape sequences by which programs colour text and move the cursor.
var sequence = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]`)

// Escape spells out every character that could steer a terminal, but for line breaks and tabs.
func Escape(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, steers) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if steers(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func steers(r rune) bool {
	return r != '\n' && r != '\t' && (unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r))
}

// OneLine makes a message safe, and fit for one line or one cell of a table.
func OneLine(text string) string {
	return strings.Join(strings.Fields(Escape(text)), " ")
}

// LogLine makes a line of a program's output safe. It drops colours, and of a
// progress bar that redraws itself it keeps the last state.
func LogLine(line string) string {
	if strings.Contains(line, "\x1b") {
		line = sequence.ReplaceAllString(line, "")
	}
	line = strings.TrimRight(line, "\r\n\b")
	return Escape(line[strings.LastIndexByte(line, '\r')+1:])
}

// Columns is how wide a line is on a screen.
func Columns(line string) int {
	total := 0
	for _, r := range sequence.ReplaceAllString(line, "") {
		total += runeColumns(r)
	}
	return total
}

func runeColumns(r rune) int {
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Pad fills a line with spaces up to the given width.
func Pad(line string, columns int) string {
	return line + strings.Repeat(" ", max(0, columns-Columns(line)))
}

// Cut shortens a line, which may be coloured, to the given width.
func Cut(line string, columns int) string {
	if Columns(line) <= columns {
		return line
	}
	const ellipsis = "..."
	end, used, suffix := 0, len(ellipsis), ellipsis
	for end < len(line) {
		if line[end] == '\x1b' {
			end += max(1, len(sequence.FindString(line[end:])))
			suffix = reset + ellipsis
			continue
		}
		r, size := utf8.DecodeRuneInString(line[end:])
		if used += runeColumns(r); used > columns {
			break
		}
		end += size
	}
	return line[:end] + suffix
}

// Wrap breaks text between words into lines of the given width. A longer word, such as an address, stays whole.
func Wrap(text string, columns int) []string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && Columns(lines[last])+1+Columns(word) <= columns {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
