// SPDX-License-Identifier: GPL-2.0
// A pool of goroutines with nothing to do, so that the runtime parks its threads.
package main

import (
	"fmt"
	"runtime"
	"time"
)

func main() {
	work := make(chan int)
	for i := 0; i < 4; i++ {
		go func() {
			runtime.LockOSThread()
			for range work {
			}
		}()
	}
	began := time.Now()
	time.Sleep(300 * time.Millisecond)
	fmt.Printf("idle_ns=%d\n", time.Since(began).Nanoseconds())
	for i := 0; i < 4; i++ {
		work <- i
	}
}
