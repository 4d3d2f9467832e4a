/* The one message that Vitrine sends to systemd, by the protocol of sd_notify(3). libsystemd would
 * load several compression libraries into the server for this one datagram. */
#pragma once
#include <stdint.h>

/* Asks that the stop under way not be cut short in the next `seconds`. It never blocks, and does
 * nothing without NOTIFY_SOCKET. */
void systemd_extend_timeout(int64_t seconds);
