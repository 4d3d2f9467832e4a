/* What the host cannot see or set from outside a guest: its processes, its kernel's kills for want
 * of memory, and its clock. It uses the C library alone, needs root, and blocks. */
#pragma once
#include <stdbool.h>

/* The host compares a page's times with its own to cover masked fields in the video, and the
 * machine's clock starts only to the second. */
bool guest_watch_set_clock(int reports_fd);
void guest_watch_report(int reports_fd);
