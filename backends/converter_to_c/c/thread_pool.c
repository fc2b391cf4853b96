/* With -DTHREAD_POOL_LINKAGE= this file exports the pool's functions, for callers in other languages.
   A program in C or C++ needs only the header. */
#include "thread_pool.h"
