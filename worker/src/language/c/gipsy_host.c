/* The host for C and C++: it loads the library that its argument names, and calls the function
 * `prototype_of_NAME` there for the procedure NAME. It follows docs/host-protocol.md.
 *
 * The worker has checked every argument against the prototype, so only scalars and strings come. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "gipsy_call.h"
#include "gipsy_random.h"

#ifndef O_PATH
#define O_PATH O_RDONLY
#endif

enum { VERSION = 3, TOKENS = 3, SOCKET = 4, REPLY_HEAD = 13, MAX_SIZE = 256 << 20 };

/* The request being read, and the reply being written. */
static unsigned char *request, *at, *end;
static unsigned char *reply;
static size_t reply_length, reply_capacity;
static char reply_kind;

static void *resized(void *block, size_t size) {
    block = realloc(block, size + 1);
    if (!block) {
        fputs("out of memory\n", stderr);
        exit(1);
    }
    return block;
}

static void receive(unsigned char *into, size_t length) {
    while (length > 0) {
        ssize_t count = read(SOCKET, into, length);
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) exit(0);
        into += count, length -= (size_t)count;
    }
}

static void write_all(int descriptor, const void *bytes, size_t length) {
    while (length > 0) {
        ssize_t count = write(descriptor, bytes, length);
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) exit(1);
        bytes = (const char *)bytes + count, length -= (size_t)count;
    }
}

static uint64_t take_number(int size) {
    uint64_t number = 0;
    for (int place = 0; place < size; place++) number |= (uint64_t)*at++ << 8 * place;
    return number;
}

static void next_request(void) {
    unsigned char head[4];
    receive(at = head, sizeof head);
    size_t length = take_number(4);
    request = resized(request, length);
    receive(at = request, length);
    end = request + length;
}

/* The large strings that calls name by number. Each is in a file, which a call maps privately: it
 * pays only for the pages that it touches, and what it writes there no other call sees. */
static struct kept {
    FILE *file;
    size_t length;
} *kept;
static size_t kept_count;

static void cannot_keep(void) {
    perror("cannot keep a large argument");
    exit(1);
}

static gipsy_argument map_kept(size_t number) {
    gipsy_argument value = {(long long)kept[number].length, 0, NULL};
    value.gipsy_text = mmap(NULL, kept[number].length + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE,
                            fileno(kept[number].file), 0);
    if (value.gipsy_text == MAP_FAILED) cannot_keep();
    return value;
}

/* Undoes the mappings among arguments. Any other string lies in the request. */
static void unmap_kept(const gipsy_argument *arguments, size_t count) {
    for (size_t index = 0; index < count; index++) {
        uintptr_t text = (uintptr_t)arguments[index].gipsy_text;
        if (text && (text < (uintptr_t)request || text >= (uintptr_t)end)) {
            munmap(arguments[index].gipsy_text, (size_t)arguments[index].gipsy_integer + 1);
        }
    }
}

/* Takes a value. A string is moved back over its length, which leaves room for a NUL after it;
 * its length is left as the integer. */
static gipsy_argument take_value(void) {
    gipsy_argument value = {0, 0, NULL};
    unsigned char tag = *at++;
    if (tag == 'i' || tag == 'f') {
        uint64_t bits = take_number(8);
        value.gipsy_integer = (long long)bits;
        memcpy(&value.gipsy_real, &bits, sizeof bits);
    } else if (tag == 'k') {
        value = map_kept(take_number(4));
    } else if (tag == 's' || tag == 'b') {
        size_t length = take_number(4);
        value.gipsy_integer = (long long)length;
        value.gipsy_text = memmove(at - 1, at, length);
        value.gipsy_text[length] = 0;
        at += length;
    } else {
        value.gipsy_integer = tag == 'a' ? (long long)take_number(4) : tag == 'T';
    }
    return value;
}

static void keep(void) {
    size_t number = (size_t)take_value().gipsy_integer;
    take_value();
    gipsy_argument value = take_value();
    while (kept_count <= number) {
        kept = resized(kept, ++kept_count * sizeof *kept);
        kept[kept_count - 1].file = NULL;
    }
    if (kept[number].file) fclose(kept[number].file);
    FILE *file = kept[number].file = value.gipsy_text ? tmpfile() : NULL;
    size_t length = kept[number].length = (size_t)value.gipsy_integer;
    if (!value.gipsy_text) return;
    if (!file || fwrite(value.gipsy_text, length + 1, 1, file) != 1 || fflush(file)) cannot_keep();
}

static void put(const void *bytes, size_t length) {
    if (reply_length + length > reply_capacity) {
        reply = resized(reply, reply_capacity = 2 * reply_length + length);
    }
    memcpy(reply + reply_length, bytes, length);
    reply_length += length;
}

static void put_number(uint64_t number, int size) {
    unsigned char bytes[8];
    for (int place = 0; place < size; place++) bytes[place] = (unsigned char)(number >> 8 * place);
    put(bytes, (size_t)size);
}

static void put_tagged(char tag, uint64_t number, int size) {
    put(&tag, 1);
    put_number(number, size);
}

static void put_message(const char *start, const char *rest) {
    put_tagged('b', strlen(start) + strlen(rest), 4);
    put(start, strlen(start));
    put(rest, strlen(rest));
}

static void begin_reply(char kind) {
    static const char head[REPLY_HEAD];
    reply_kind = kind, reply_length = 0;
    put(head, sizeof head);
}

static void send_reply(uint64_t nanoseconds) {
    size_t length = reply_length;
    reply_length = 0;
    put_number(length - 4, 4);
    put_tagged(reply_kind, nanoseconds, 8);
    write_all(SOCKET, reply, length);
}

static void answer_failure(const char *what, const char *detail) {
    begin_reply('E');
    put_message(what, detail);
    put_message("", "");
}

static void answer_truth(long long truth) { put(truth ? "T" : "F", 1); }

static void answer_signed(long long number) { put_tagged('i', (uint64_t)number, 8); }

static void answer_unsigned(unsigned long long number) {
    put_tagged('I', 9, 4);
    put_number(number, 8);
    put_number(0, 1);
}

static void answer_double(double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    put_tagged('f', bits, 8);
}

static void answer_bytes(const char *bytes, size_t length) {
    if (length > MAX_SIZE) {
        answer_failure("the string is larger than the limit of 256 MiB", "");
    } else {
        put_tagged('b', length, 4);
        put(bytes, length);
    }
}

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static struct {
    void *library;
    /* Why there is no library. */
    char *failure;
    /* A copy of the output pipe, so that marks arrive wherever a procedure points its streams. */
    int output;
    char *mark;
    size_t mark_length;
    pid_t process;
    /* The current folder when loading ended, or -1. The store watches paths, but not fchdir. */
    int folder;
} host;

/* A child that kept the socket open would hide the host's death from the worker. */
static void disconnect(void) {
    static int is_connected = 1;
    if (is_connected) close(TOKENS), close(SOCKET), close(host.output);
    is_connected = 0;
}

/* Ends a child that has left the user's code. The exit handlers are the parent's. */
static void exit_if_forked(void) {
    if (getpid() != host.process) _exit(reply_kind == 'E');
}

static int enter_folder(void) {
    if (host.folder < 0 || fchdir(host.folder) == 0) return 1;
    answer_failure("cannot return to the host's folder: ", strerror(errno));
    return 0;
}

static void serve_batch(void) {
    static gipsy_call call = {NULL,          answer_truth, answer_signed, answer_unsigned,
                              answer_double, answer_bytes, answer_failure};
    const char *name = take_value().gipsy_text;
    if (!*name) {
        keep();
        return;
    }
    take_value();
    char symbol[1024], token;
    snprintf(symbol, sizeof symbol, "prototype_of_%s", name);
    void (*procedure)(const gipsy_call *) = host.library ? dlsym(host.library, symbol) : NULL;
    do {
        take_number(4);
        seed_generators(take_number(8));
        size_t count = (size_t)take_value().gipsy_integer;
        call.gipsy_arguments = resized(call.gipsy_arguments, count * sizeof(gipsy_argument));
        for (size_t index = 0; index < count; index++) call.gipsy_arguments[index] = take_value();
        uint64_t began = now();
        begin_reply(procedure ? 'V' : 'U');
        if (host.failure) put_message("cannot load the compiled code: ", host.failure);
        else if (!procedure) put_message(name, " has no prototype");
        else if (enter_folder()) procedure(&call);
        exit_if_forked();
        uint64_t took = now() - began;
        unmap_kept(call.gipsy_arguments, count);
        fflush(stdout);
        write_all(host.output, host.mark, host.mark_length);
        send_reply(took);
    } while (at < end && read(TOKENS, &token, 1) == 1);
    if (at < end) {
        begin_reply('S');
        send_reply(0);
    }
}

int main(int count, char **arguments) {
    fcntl(TOKENS, F_SETFD, FD_CLOEXEC);
    fcntl(SOCKET, F_SETFD, FD_CLOEXEC);
    host.output = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    host.process = getpid();
    pthread_atfork(NULL, NULL, disconnect);
    /* Output then survives a crash. */
    setvbuf(stdout, NULL, _IONBF, 0);

    next_request();
    take_value();
    long long version = take_value().gipsy_integer;
    if (count != 2 || version != VERSION) {
        fprintf(stderr, "this host speaks version %d of the protocol, not %lld\n", VERSION, version);
        return 1;
    }
    gipsy_argument mark = take_value();
    host.mark_length = (size_t)mark.gipsy_integer;
    host.mark = memcpy(resized(NULL, host.mark_length), mark.gipsy_text, host.mark_length);
    host.library = dlopen(arguments[1], RTLD_NOW);
    exit_if_forked();
    if (!host.library) {
        const char *failure = dlerror(), *symbol = strstr(failure, "undefined symbol");
        host.failure = strdup(symbol ? symbol : failure);
    }
    host.folder = open(".", O_PATH | O_CLOEXEC);
    draw_base_seeds();
    begin_reply('L');
    send_reply(0);
    for (;;) {
        next_request();
        serve_batch();
    }
}
