/* Seeds the C library's generators for each call, from the call's seed and from what they would
 * have drawn next when loading ended. See docs/random-numbers.md. */

#include <stdint.h>
#include <stdlib.h>

static uint64_t rand_base, drand48_base;

/* Steps `state`, and returns its next number by the SplitMix64 algorithm. */
static uint64_t split_mix(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static void draw_base_seeds(void) {
    for (int draw = 0; draw < 3; draw++) {
        rand_base = split_mix(&rand_base) ^ (uint64_t)rand();
        rand_base = split_mix(&rand_base) ^ (uint64_t)random();
        drand48_base = split_mix(&drand48_base) ^ (uint64_t)lrand48();
    }
}

#ifdef __GLIBC__
/* Here `rand` is `random`. Filling its state is much quicker than `srand`, whose 32 bits would also
 * give the same numbers to two of some 80,000 calls. */
static void seed_rand(uint64_t state) {
    enum { WORDS = 32, DEFAULT_TYPE = 3 };
    /* `setstate` writes to the buffer that it leaves, so two take turns. */
    static uint32_t buffers[2][WORDS];
    static int turn;
    uint32_t *words = buffers[turn ^= 1];
    for (int index = 0; index < WORDS; index += 2) {
        uint64_t bits = split_mix(&state);
        words[index] = (uint32_t)bits, words[index + 1] = (uint32_t)(bits >> 32);
    }
    words[0] = DEFAULT_TYPE;
    /* If every word were even, every later one would be. */
    words[1] |= 1;
    setstate((char *)words);
}
#else
static void seed_rand(uint64_t state) {
    srand((unsigned)split_mix(&state));
    srandom((unsigned)split_mix(&state));
}
#endif

static void seed_generators(uint64_t seed) {
    seed = split_mix(&seed);
    seed_rand(rand_base ^ seed);
    uint64_t state = drand48_base ^ seed, bits = split_mix(&state);
    unsigned short parts[3];
    for (int index = 0; index < 3; index++) parts[index] = (unsigned short)(bits >> 16 * index);
    seed48(parts);
}
