/* The paths that a policy names. Servers differ in how they read a path, so both the pattern and
 * the path are kept in each likely reading. No I/O. */
#pragma once
#include "base/bytes.h"

/* As the URL standard has it, and as the most forgiving servers do: with every escape decoded, in
 * any case, with \ for /, and without ;parameters, doubled slashes or a final one. */
enum path_reading { PATH_EXACT, PATH_LOOSE, PATH_READINGS };

struct path_readings {
    char *as[PATH_READINGS];
};

/* Doubt counts against the request: a pattern that permits is read narrowly, and one that refuses
 * widely. */
enum pattern_reach {
    PATTERN_NARROW, /* an inner * stops at a slash; a final * and ** cross it */
    PATTERN_WIDE,   /* every * crosses slashes */
};

struct path_readings path_read(struct span path);
/* In a pattern, {name}, <name> and a segment :name each stand for one segment. */
struct path_readings path_read_pattern(struct span pattern);
void path_readings_clear(struct path_readings *readings);
#define AUTO_READINGS __attribute__((cleanup(path_readings_clear)))

bool path_matches(const struct path_readings *pattern, enum pattern_reach reach,
                  const struct path_readings *path, enum path_reading reading);
/* Whether the pattern, read narrowly, matches under every reading. */
bool path_is_within(struct span pattern, struct span path);

/* For text that is no path: * stands for anything. */
bool pattern_matches_text(const char *pattern, struct span text, bool any_case);
