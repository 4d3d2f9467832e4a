/* The data folder, and the server's own keys in it. Blocks, so it is used at start-up alone.
 *
 *   server.key    the secret from which the signing, storage and token keys come (format 1)
 *   signing.pub   admin.key   server.url   catalog.sqlite   lock
 *   live/ID/      live/ID.sock   a session until it is sealed, or a browser in the pool
 *   profiles/     see profiles/store.h
 *   sessions/ID/  a sealed session, which is a complete bag */
#pragma once
#include "recorder/minisign.h"

#define DATA_ADMIN_KEY "admin.key"
#define DATA_PUBLIC_KEY "signing.pub"
#define DATA_SERVER_URL "server.url"

struct data_folder {
    int fd, lock_fd, live_fd, sessions_fd, profiles_fd;
    struct minisign_secret signing;
    unsigned char storage_key[crypto_aead_xchacha20poly1305_ietf_KEYBYTES];
    unsigned char token_key[crypto_generichash_KEYBYTES];
};

/* Makes what is missing, and refuses a folder that another server is using. */
bool data_folder_open(struct data_folder *data, const char *path, struct error *err);
