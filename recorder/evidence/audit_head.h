/* Where the audit log ended when it was last synced. A chain shows every change but the loss of its
 * end, so the server keeps this beside it, as one signed line. Blocks. */
#pragma once
#include "recorder/evidence/trust.h"
#include "recorder/log/action_log.h"

#define AUDIT_HEAD "audit.head"
#define AUDIT_HEAD_REMEDY                                                   \
    "Restore it whole; or, to go on without what is lost, move " AUDIT_HEAD \
    " away, which every later check will mention"

struct audit_head {
    int64_t seq, size;
    struct digest hash;
};

/* Overwrites the file in place, so it needs no room on a full disk. */
bool audit_head_write(int data_fd, const struct audit_head *head,
                      const struct minisign_secret *signer, struct error *err);
/* ERR_NOT_FOUND if there is none, and ERR_INVALID if no trusted key made it. */
bool audit_head_read(int data_fd, const struct trust *trust, struct audit_head *head,
                     struct error *err);
/* Whether the log still has that entry, in its place. */
bool audit_head_is_in(const struct audit_head *head, int log_fd, struct error *err);
