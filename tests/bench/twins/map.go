// Go: a map of pointers to structs, by string. It draws its keys and takes turns as twin.h does.
package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
)

const (
	keys, hotKeys, tail = 1 << 20, 128, 2
	firstKey, scattered = 0x10000000, 0x9e3779b1
	lookUpsATurn        = 100000
)

type user struct {
	visits uint64
	scores []uint64
}

var users = map[string]*user{}

func name(buffer []byte, key uint32) []byte {
	return strconv.AppendUint(append(buffer, "user:"...), uint64(firstKey+key), 10)
}

func lookUp(key uint32) uint64 {
	var buffer [32]byte
	found := users[string(name(buffer[:0], key))]
	return found.visits + found.scores[3]
}

func main() {
	if len(os.Args) != 2 || os.Args[1] != "hot" && os.Args[1] != "tail" {
		fmt.Fprintln(os.Stderr, "usage:", os.Args[0], "hot|tail")
		os.Exit(2)
	}
	debug.SetGCPercent(-1)
	for key := uint32(0); key < keys; key++ {
		users[string(name(nil, key))] = &user{1, make([]uint64, 8)}
	}
	var masks [16]uint32
	for i := range masks {
		masks[i] = hotKeys - 1
		if os.Args[1] == "tail" && i < tail {
			masks[i] = keys - 1
		}
	}
	var random, sum uint64 = 1, 0
	for line := make([]byte, 1); ; {
		fmt.Println(sum)
		if _, err := os.Stdin.Read(line); err != nil {
			return
		}
		for i := 0; i < lookUpsATurn; i++ {
			random = random*6364136223846793005 + 1442695040888963407
			rank := uint32(random>>32) & masks[random>>60]
			sum += lookUp((rank*scattered + keys/2) & (keys - 1))
		}
	}
}
