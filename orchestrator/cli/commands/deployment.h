/* The checks of `vitrine doctor` that concern where Vitrine runs: under AppArmor, under systemd or
 * in a pod. Each returns what it found, which the caller frees, or NULL with the remedy in `err`.
 */
#pragma once
#include "orchestrator/data/settings.h"

bool deployment_has_apparmor(const struct settings *settings);
char *deployment_check_apparmor(const struct settings *settings, struct error *err);

bool deployment_has_unit(const struct settings *settings);
char *deployment_check_unit(const struct settings *settings, struct error *err);

bool deployment_is_killed_whole(const struct settings *settings);
char *deployment_check_kills(const struct settings *settings, struct error *err);

bool deployment_is_pod(const struct settings *settings);
char *deployment_check_dns(const struct settings *settings, struct error *err);
