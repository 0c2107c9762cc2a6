// Command writeopenapi writes the API's OpenAPI document to the file that it is given.
package main

import (
	"log"
	"os"

	"serviced/web"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: writeopenapi FILE")
	}
	document, err := web.OpenAPI()
	if err == nil {
		err = os.WriteFile(os.Args[1], document, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}
