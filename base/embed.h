/* Puts a file of the source tree into the program, as a string. The Makefile rebuilds the objects
 * that use this when such a file changes. */
#pragma once

#define EMBED_TEXT(name, path)                                                               \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char(name)[] __attribute__((visibility("hidden")))
