/* What the host gives a prototype's function. The prefixes keep clear of the user's macros. */

typedef struct {
    long long gipsy_integer;
    double gipsy_real;
    char *gipsy_text;
} gipsy_argument;

/* The arguments, and the ways to answer. A call uses one of them once. */
typedef struct {
    gipsy_argument *gipsy_arguments;
    void (*gipsy_truth)(long long);
    void (*gipsy_signed)(long long);
    void (*gipsy_unsigned)(unsigned long long);
    void (*gipsy_double)(double);
    void (*gipsy_bytes)(const char *, __SIZE_TYPE__);
    void (*gipsy_fail)(const char *what, const char *detail);
} gipsy_call;
