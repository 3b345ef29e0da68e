/* For LD_PRELOAD: jansson finds no memory for the string "PO-1". */
#include <dlfcn.h>
#include <string.h>

typedef void *Maker(const char *text);
Maker json_string_nocheck;

void *json_string_nocheck(const char *text)
{
    if (text && strcmp(text, "PO-1") == 0)
        return NULL;
    return ((Maker *)dlsym(RTLD_NEXT, "json_string_nocheck"))(text);
}
