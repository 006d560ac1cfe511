package clientconfig

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const jaasForm = `; write it as org.apache.kafka.common.security.plain.PlainLoginModule required username="NAME" password="SECRET";`

var (
	// jaasToken follows the StreamTokenizer that Kafka sets up, in which even one slash begins a
	// comment. It also takes the curly quotes of a word processor.
	jaasToken = regexp.MustCompile(`^(?:` +
		`(?P<skip>[\x00-\x20\pZ]+|(?s:/\*.*?\*/)|/.*)` +
		`|(?P<sign>[=;])` +
		`|(?P<quoted>"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|“(?:\\.|[^”\\\n])*”|‘(?:\\.|[^’\\\n])*’)` +
		`|[^\x00-\x20\pZ=;/"']+)`)
	jaasEscape = regexp.MustCompile(`\\([0-3][0-7]{2}|[0-7]{1,2}|.)`)
)

// A login is the one entry of a JAAS configuration.
type login struct {
	module  string
	options map[string]string
}

type token struct {
	text   string
	isSign bool // an equals sign or a semicolon outside quotes
}

// parseJAAS reads "module flag name=value ...;". Its errors follow the setting's name in a sentence.
func parseJAAS(config string) (login, error) {
	tokens, err := splitJAAS(config)
	if err != nil {
		return login{}, err
	}
	end := slices.Index(tokens, token{text: ";", isSign: true})
	switch {
	case end < 0:
		return login{}, errors.New("lacks its closing semicolon; quote each value, and end each of its lines but the last with a backslash")
	case end < 2 || !isControlFlag(tokens[1].text):
		return login{}, errors.New("does not begin with a login module and a flag" + jaasForm)
	case end < len(tokens)-1:
		return login{}, errors.New("goes on after its semicolon, but may hold only one login module" + jaasForm)
	}
	entry := login{module: tokens[0].text, options: map[string]string{}}
	for option := range slices.Chunk(tokens[2:end], 3) {
		if !isOption(option) {
			return login{}, errors.New(`has an option that is not name="value"; a quote inside a value is written as \\"`)
		}
		entry.options[option[0].text] = option[2].text
	}
	return entry, nil
}

func isControlFlag(word string) bool {
	return slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, strings.ToLower(word))
}

func isOption(tokens []token) bool {
	if len(tokens) != 3 {
		return false
	}
	return !tokens[0].isSign && tokens[1].isSign && !tokens[2].isSign
}

func splitJAAS(config string) ([]token, error) {
	var tokens []token
	for config != "" {
		match := jaasToken.FindStringSubmatch(config)
		if match == nil {
			return nil, errors.New(`has a quote that is not closed; a quote inside a value is written as \\"`)
		}
		text := match[0]
		config = config[len(text):]
		switch text {
		case match[jaasToken.SubexpIndex("skip")]:
		case match[jaasToken.SubexpIndex("sign")]:
			tokens = append(tokens, token{text: text, isSign: true})
		case match[jaasToken.SubexpIndex("quoted")]:
			tokens = append(tokens, token{text: unquote(text)})
		default:
			tokens = append(tokens, token{text: text})
		}
	}
	return tokens, nil
}

func unquote(quoted string) string {
	characters := []rune(quoted)
	controls := map[string]string{"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
	return jaasEscape.ReplaceAllStringFunc(string(characters[1:len(characters)-1]), func(escape string) string {
		escaped := escape[1:]
		if code, err := strconv.ParseUint(escaped, 8, 8); err == nil {
			return string(rune(code))
		}
		return cmp.Or(controls[escaped], escaped)
	})
}
