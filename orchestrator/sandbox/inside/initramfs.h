/* The files with which a guest boots: vitrine-guest, what it is to run, and the modules that the
 * kernel needs to reach the shared folders (guest.h). */
#pragma once

int initramfs_make(char *const *command); /* a file in memory, or -1 after printing why */
