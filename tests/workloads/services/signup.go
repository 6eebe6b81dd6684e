// An HTTP service that checks addresses. With a second argument, it has a regression: it compiles
// its expression for each address.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"regexp"
)

const pattern = `^[a-z0-9._%+-]+@[a-z0-9.-]+\.(com|org|net|[a-z]{2})$`

var compiled = regexp.MustCompile(pattern)

func keepValid(addresses []string) (valid []string) {
	for _, address := range addresses {
		expression := compiled
		if len(os.Args) > 2 {
			expression = regexp.MustCompile(pattern)
		}
		if expression.MatchString(address) {
			valid = append(valid, address)
		}
	}
	return valid
}

func signUp(answer http.ResponseWriter, _ *http.Request) {
	addresses := make([]string, 500)
	for i := range addresses {
		addresses[i] = fmt.Sprintf("customer.%d@example.com", i)
	}
	json.NewEncoder(answer).Encode(keepValid(addresses))
}

func main() {
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(signUp)))
}
