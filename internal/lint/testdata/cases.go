// Package cases shows what the style rules refuse and what they allow. .ci/run
// lints it, and expects exactly the reports that the "want" comments give.
package cases

func use(...int) {}

func pair() (int, int) { return 1, 2 }

func effectInCondition(a int, done chan int) {
	if a++; a > 1 { // want: put "a++" on a line of its own
		use(a)
	}
	if use(a); a > 1 { // want: put "use(a)" on a line of its own
		use(1)
	} else {
		use(2)
	}
	if done <- a; a > 1 { // want: put "done <- a" on a line of its own
		use(1)
	} else if a < 0 {
		use(2)
	}
	if a = 2; a > 1 { // want: put "a = 2" on a line of its own
		use(1)
	} else if a < 0 {
		use(2)
	} else if a--; a == 0 { // want: put "a--" on a line of its own
		use(3)
	} else {
		use(4)
	}
	switch a++; { // want: put "a++" on a line of its own
	case a > 1:
	default:
	}
	switch a++; a { // want: put "a++" on a line of its own
	case 1:
	case 2:
	}
}

func effectInTypeSwitch(a int, err error) {
	switch a++; err.(type) { // want: put "a++" on a line of its own
	case nil:
	case interface{ Timeout() bool }:
	}
	switch a++; e := err.(type) { // want: put "a++" on a line of its own
	case nil:
	case interface{ Code() int }:
		use(a, e.Code())
	}
}

func unrelatedDeclaration(a int) {
	if b := a; a > 1 { // want: the condition does not use b
		use(b)
	}
	if b := a; a > 1 { // want: the condition does not use b
		use(b)
	} else {
		use(a)
	}
	if b := a; a > 1 { // want: the condition does not use b
		use(b)
	} else if c := a; a < 0 { // want: the condition does not use c
		use(c)
	}
}

func severalAssignments(a, b, c int) {
	a, b = b+1, c     // want: assign a and b apart
	a, b, c = c, a, b // want: assign each value apart
	d, e := a, b      // want: declare each variable apart
	use(c, d, e)
}

func longCondition(a, b, c, d bool) bool {
	if a && b && c && d { // want: split this one into named parts
		return false
	}
	return (a || b) && // want: split this one into named parts
		(c || d)
}

func plainCode(a, b int, err error) bool {
	a, b = b, a
	c, d := pair()
	if sum := a + b; sum > c {
		use(sum)
	} else if e, f := pair(); e > d {
		use(f)
	}
	switch sum := a + b; {
	case sum > c:
	default:
	}
	switch e := err.(type) {
	case nil:
	case interface{ Code() int }:
		use(e.Code())
	}
	return a > b && b > c || c > d
}
