/* A secret as it is stored: base64 of a version byte, a nonce and the XChaCha20-Poly1305 ciphertext
 * under the storage key, bound to its identity and name. For any thread. */
#pragma once
#include "orchestrator/data/data_folder.h"

json_t *secret_box_seal(const struct data_folder *data, const char *identity, const char *name,
                        struct span value);
/* The value as a string, or NULL if the box is damaged or was made for another place. */
json_t *secret_box_open(const struct data_folder *data, const char *identity, const char *name,
                        const json_t *box);
