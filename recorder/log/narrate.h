/* Entries of the action log as sentences, for people who have never heard of CDP. No I/O. The
 * sentences hold text from pages: escape them for wherever they go. */
#pragma once
#include "base/json.h"

/* With its values as text_add_shown writes them. The caller frees it. */
char *narrate_entry(const json_t *entry);
bool narrate_is_read(const json_t *request); /* by its method */
bool narrate_is_refusal(const json_t *entry);
bool narrate_is_routine(const json_t *entry); /* protocol traffic and the loading of pages */
const char *narrate_ending(const char *reason);
json_t *narrate_table(void); /* {"sentences", "endings"}, for the console */

typedef bool narrate_add_fn(struct bytes *out, struct span text, struct error *err);

/* Appends `template`, in which:
 *   {a.b}       is a field of `values`, written through `add`; of a list, each item or its name
 *   {count:s}   is the plural ending "s", unless the field is 1
 *   [text]      is left out if a field in it is missing or empty */
void narrate_fill(struct bytes *out, const char *template, const json_t *values,
                  narrate_add_fn *add, struct error *err);
/* Appends the entry's sentence in the same way. */
void narrate_add(struct bytes *out, const json_t *entry, narrate_add_fn *add, struct error *err);

/* Its place in the video: where it began, if it could only be written later. */
int64_t narrate_moment(const json_t *entry);

struct position_text {
    char text[32];
};

struct position_text narrate_position(int64_t ms); /* as 1:05.250, or 2:01:05.250 */
