package terminal

import (
	"io"
	"os"

	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/printers"
)

// Colour is a way to show text, as ECMA-48 numbers it.
type Colour string

// The colours.
const (
	Plain   Colour = ""
	Bold    Colour = "1"
	Faint   Colour = "2"
	Red     Colour = "31"
	Green   Colour = "32"
	Yellow  Colour = "33"
	Blue    Colour = "34"
	Magenta Colour = "35"
	Cyan    Colour = "36"
)

const reset = "\x1b[0m"

// Style is what an output can show.
type Style struct {
	Coloured      bool
	Width, Height int
	// Live says that lines can be redrawn in place.
	Live bool
}

// StyleOf looks at an output. Anything but a terminal is plain, and 80 columns wide.
func StyleOf(out io.Writer) Style {
	style := Style{Coloured: printers.AllowsColorOutput(out), Width: 80, Height: 24}
	if file, ok := out.(*os.File); ok {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 && height > 0 {
			style.Width, style.Height, style.Live = width, height, os.Getenv("TERM") != "dumb"
		}
	}
	return style
}

// Paint colours text if the output allows that.
func (s Style) Paint(colour Colour, text string) string {
	if !s.Coloured || colour == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(colour) + "m" + text + reset
}

// Guard returns a writer for data that a job may have had a hand in. A terminal
// gets it escaped; a file or a pipe gets it as it is.
func Guard(out io.Writer) io.Writer {
	if printers.IsTerminal(out) {
		return escaper{out}
	}
	return out
}

type escaper struct{ out io.Writer }

func (e escaper) Write(data []byte) (int, error) {
	if _, err := io.WriteString(e.out, Escape(string(data))); err != nil {
		return 0, err
	}
	return len(data), nil
}
