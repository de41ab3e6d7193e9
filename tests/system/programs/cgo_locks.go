// SPDX-License-Identifier: GPL-2.0

// Goroutines take a pthread mutex through cgo while their own stacks grow and move.
package main

/*
#include <pthread.h>

pthread_mutex_t cgo_lock = PTHREAD_MUTEX_INITIALIZER;
int total;

static void add_one(void)
{
	pthread_mutex_lock(&cgo_lock);
	total++;
	pthread_mutex_unlock(&cgo_lock);
}
*/
import "C"

import (
	"fmt"
	"sync"
)

func descend(depth int) {
	if depth > 0 {
		C.add_one()
		descend(depth - 1)
	}
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 4; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			descend(500)
		}()
	}
	group.Wait()
	fmt.Printf("cgo_lock.acquisitions=%d\ncgo_lock.releases=%d\n", C.total, C.total)
}
