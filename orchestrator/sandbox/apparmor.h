/* What AppArmor is doing on this machine, as far as any user may see. */
#pragma once
#include <stdbool.h>

#define APPARMOR_MODE_SIZE 16

struct apparmor {
    bool restricts_namespaces;     /* to programs with a profile, as Ubuntu does */
    bool has_bubblewrap_profile;   /* as Ubuntu has from 25.04 on */
    char mode[APPARMOR_MODE_SIZE]; /* of the profile vitrine, such as "enforce"; "" if none */
    char enforced_on_caller[64];   /* the name of a profile, or "" */
};

struct apparmor apparmor_read(void);
/* Why no sandbox can start for the caller, with the remedy; NULL if AppArmor is not the cause. The
 * caller frees it. */
char *apparmor_obstacle(const struct apparmor *apparmor);
