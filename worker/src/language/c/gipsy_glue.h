/* Follows the user's source. `gipsy_put` answers by the type that a function really returns. */

#include "gipsy_call.h"

#ifdef __cplusplus
#include <exception>
typedef bool gipsy_bool;
#else
typedef _Bool gipsy_bool;
#endif

#define GIPSY_PUT(name, type) static inline void name(const gipsy_call *gipsy, type gipsy_value)

GIPSY_PUT(gipsy_put_char, char) { gipsy->gipsy_bytes(&gipsy_value, 1); }
GIPSY_PUT(gipsy_put_bool, gipsy_bool) { gipsy->gipsy_truth(gipsy_value); }
GIPSY_PUT(gipsy_put_signed, long long) { gipsy->gipsy_signed(gipsy_value); }
GIPSY_PUT(gipsy_put_unsigned, unsigned long long) { gipsy->gipsy_unsigned(gipsy_value); }
GIPSY_PUT(gipsy_put_real, long double) { gipsy->gipsy_double((double)gipsy_value); }
GIPSY_PUT(gipsy_put_text, const char *) {
    if (gipsy_value) gipsy->gipsy_bytes(gipsy_value, __builtin_strlen(gipsy_value));
    else gipsy->gipsy_fail("the function returned a null pointer", "");
}

#ifdef __cplusplus

GIPSY_PUT(gipsy_put, bool) { gipsy_put_bool(gipsy, gipsy_value); }
GIPSY_PUT(gipsy_put, int) { gipsy_put_signed(gipsy, gipsy_value); }
GIPSY_PUT(gipsy_put, long) { gipsy_put_signed(gipsy, gipsy_value); }
GIPSY_PUT(gipsy_put, long long) { gipsy_put_signed(gipsy, gipsy_value); }
GIPSY_PUT(gipsy_put, unsigned) { gipsy_put_unsigned(gipsy, gipsy_value); }
GIPSY_PUT(gipsy_put, unsigned long) { gipsy_put_unsigned(gipsy, gipsy_value); }
GIPSY_PUT(gipsy_put, unsigned long long) { gipsy_put_unsigned(gipsy, gipsy_value); }
GIPSY_PUT(gipsy_put, double) { gipsy_put_real(gipsy, gipsy_value); }
GIPSY_PUT(gipsy_put, long double) { gipsy_put_real(gipsy, gipsy_value); }
GIPSY_PUT(gipsy_put, const char *) { gipsy_put_text(gipsy, gipsy_value); }
/* Any other pointer would pass for a bool. */
GIPSY_PUT(gipsy_put, const void *) = delete;
template <class GipsyText>
static inline auto gipsy_put(const gipsy_call *gipsy, const GipsyText &gipsy_value)
    -> decltype(gipsy->gipsy_bytes(gipsy_value.data(), gipsy_value.size())) {
    gipsy->gipsy_bytes(gipsy_value.data(), gipsy_value.size());
}

#define GIPSY_EXPORT extern "C" __attribute__((visibility("default")))
#define GIPSY_TRY try {
#define GIPSY_CATCH                                                    \
    } catch (const std::exception &gipsy_error) {                      \
        gipsy->gipsy_fail("exception: ", gipsy_error.what());          \
    } catch (const char *gipsy_error) {                                \
        gipsy->gipsy_fail("exception: ", gipsy_error);                 \
    } catch (...) {                                                    \
        gipsy->gipsy_fail("an exception that is no std::exception", ""); \
    }

#else

#define gipsy_put(call, ...)                                                       \
    _Generic((__VA_ARGS__),                                                        \
        _Bool: gipsy_put_bool,                                                     \
        unsigned long: gipsy_put_unsigned, unsigned long long: gipsy_put_unsigned, \
        float: gipsy_put_real, double: gipsy_put_real, long double: gipsy_put_real, \
        char *: gipsy_put_text, const char *: gipsy_put_text,                      \
        default: gipsy_put_signed)(call, __VA_ARGS__)

#define GIPSY_EXPORT __attribute__((visibility("default")))
#define GIPSY_TRY
#define GIPSY_CATCH

/* A prototype that differs from its definition must not change an argument on the way in. */
#pragma GCC diagnostic error "-Wincompatible-pointer-types"

#endif

#pragma GCC diagnostic error "-Wconversion"
#pragma GCC diagnostic error "-Wfloat-conversion"
#pragma GCC diagnostic error "-Wsign-conversion"
