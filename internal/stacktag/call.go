package stacktag

// The cases below look alike, but each is a call site of its own, and so leaves
// another return address on the stack. A table of functions would be shorter,
// but it would make f escape, and so cost the caller an allocation.

// Call calls f, with the Tag on the stack for as long as f runs.
//
//go:noinline
func (t Tag) Call(f func() error) error {
	switch t / digits {
	case 0:
		return t.callWithLowDigit(f)
	case 1:
		return t.callWithLowDigit(f)
	case 2:
		return t.callWithLowDigit(f)
	case 3:
		return t.callWithLowDigit(f)
	case 4:
		return t.callWithLowDigit(f)
	case 5:
		return t.callWithLowDigit(f)
	case 6:
		return t.callWithLowDigit(f)
	case 7:
		return t.callWithLowDigit(f)
	case 8:
		return t.callWithLowDigit(f)
	case 9:
		return t.callWithLowDigit(f)
	case 10:
		return t.callWithLowDigit(f)
	case 11:
		return t.callWithLowDigit(f)
	case 12:
		return t.callWithLowDigit(f)
	case 13:
		return t.callWithLowDigit(f)
	case 14:
		return t.callWithLowDigit(f)
	default:
		return t.callWithLowDigit(f)
	}
}

//go:noinline
func (t Tag) callWithLowDigit(f func() error) error {
	switch t % digits {
	case 0:
		return f()
	case 1:
		return f()
	case 2:
		return f()
	case 3:
		return f()
	case 4:
		return f()
	case 5:
		return f()
	case 6:
		return f()
	case 7:
		return f()
	case 8:
		return f()
	case 9:
		return f()
	case 10:
		return f()
	case 11:
		return f()
	case 12:
		return f()
	case 13:
		return f()
	case 14:
		return f()
	default:
		return f()
	}
}
