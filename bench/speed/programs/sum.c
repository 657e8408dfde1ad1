/* The answer of sum.ipl, to show what any process costs to start. */
#include <stdio.h>

int main(void) { return puts("2") < 0; }
