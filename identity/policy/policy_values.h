/* The checks on single values of a policy, each a schema's `check`. */
#pragma once
#include "base/json.h"

bool policy_check_range(json_t *value, struct error *err);
bool policy_check_address(json_t *value, struct error *err);
bool policy_check_mapped_names(json_t *hosts, struct error *err);
bool policy_check_certificates(json_t *value, struct error *err);
bool policy_check_locale(json_t *value, struct error *err);
bool policy_check_timezone(json_t *value, struct error *err);
bool policy_check_header_text(json_t *value, struct error *err);
bool policy_check_proxy_server(json_t *value, struct error *err);
bool policy_check_proxy(json_t *entry, struct error *err);
bool policy_check_secret_names(json_t *secrets, struct error *err);
bool policy_check_https_origin(json_t *value, struct error *err);
