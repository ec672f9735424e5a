/* Lets Criterion start under the thread sanitizer. Its sandbox maps memory at an address drawn by
 * rand_r, in steps of 16 MiB from 0x200000000000, and the sanitizer reserves most of that range.
 * These draws land where it leaves room for a program. Nothing else here calls rand_r. */
#include <stdlib.h>

int rand_r(unsigned *seed)
{
    return 0x350000 + (int)(++*seed % 0x1000);
}
