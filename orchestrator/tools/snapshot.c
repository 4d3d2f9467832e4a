#include "orchestrator/tools/snapshot.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#define DEEPEST_FRAME 8
#define CHANGE_TOKENS 1000
#define MOST_REMOVED_SHOWN 5
#define LOADING_MS 15000
#define REQUESTS_MS 2000

static bool add_frame(struct frames *frames, struct frame *frame, const char *format, int indent,
                      int level, json_t *snapshot, struct error *err) {
    json_auto_t *read = frames_read(frames, frame, format, err);
    if (!read)
        return false;
    if (!level)
        json_object_set(snapshot, "title", json_at(read, "title"));
    json_put(snapshot, "hidden",
             json_integer(json_int_or(snapshot, "hidden", 0) + json_int_or(read, "hidden", 0)));
    json_t *lines = json_at(snapshot, "lines"), *line;
    size_t index;
    json_array_foreach (json_at(read, "lines"), index, line) {
        if (json_is_string(line)) {
            json_array_append_new(lines,
                                  json_sprintf("%*s%s", indent, "", json_string_value(line)));
            continue;
        }
        struct element owner = {frame, json_int_or(line, "frame", 0)};
        struct frame *inner = level < DEEPEST_FRAME ? frames_inside(frames, owner, err) : NULL;
        int deeper = indent + (int)MIN(json_int_or(line, "depth", 0), 100);
        if (!inner || !add_frame(frames, inner, format, deeper, level + 1, snapshot, err))
            json_array_append_new(lines,
                                  json_sprintf("%*s- (this frame could not be read)", deeper, ""));
    }
    return true;
}

json_t *snapshot_take(struct frames *frames, const char *format, struct error *err) {
    json_auto_t *snapshot = json_pack("{ss s[]}", "format", format, "lines");
    struct frame *main_frame = frames_main(frames, err);
    if (!main_frame || !add_frame(frames, main_frame, format, 0, 0, snapshot, err))
        return NULL;
    return take_json(&snapshot);
}

/* Each model has its own tokenizer, so this is an estimate, which errs on the high side. */
static int64_t tokens_of(const json_t *line) {
    struct span text = json_span(line);
    int64_t thirds = 3;
    for (size_t i = 0; i < text.len; i++)
        thirds += text.data[i] >= '0' && text.data[i] <= '9' ? 2 : 1;
    return thirds / 3;
}

static size_t end_of_page(const json_t *lines, size_t from, int64_t tokens) {
    size_t end = from;
    for (; end < json_array_size(lines); end++) {
        tokens -= tokens_of(json_array_get(lines, end));
        if (tokens < 0 && end > from)
            break;
    }
    return end;
}

size_t snapshot_write_lines(struct tool_call *call, const json_t *lines, size_t from,
                            int64_t tokens) {
    struct error full;
    size_t end = end_of_page(lines, from, tokens);
    bytes_add(&call->text, SPAN("<untrusted-page>\n"), &full);
    for (size_t i = from; i < end; i++)
        bytes_format(&call->text, &full, "%s\n", json_string_value(json_array_get(lines, i)));
    bytes_add(&call->text, SPAN("</untrusted-page>\n"), &full);
    return end - from;
}

void snapshot_write_quoted(struct tool_call *call, const json_t *text, size_t limit) {
    struct error full;
    json_auto_t *cut = json_clean_span(json_is_string(text) ? json_span(text) : SPAN(""), limit);
    AUTO_FREE char *quoted = json_dumps(cut, JSON_ENCODE_ANY);
    text_add_shown(&call->text, span_of(quoted), &full);
}

void snapshot_write_address(struct tool_call *call, const json_t *snapshot) {
    struct error full;
    const struct tab *tab = call->browser->current;
    bytes_add(&call->text, SPAN("Page "), &full);
    snapshot_write_quoted(call, json_at(snapshot, "title"), 200);
    bytes_add(&call->text, SPAN(" at "), &full);
    snapshot_write_quoted(call, tab ? json_at(tab->info, "url") : NULL, 300);
    bytes_add(&call->text, SPAN("\n"), &full);
}

static void write_hidden(struct tool_call *call, const json_t *snapshot) {
    struct error full;
    if (json_int_or(snapshot, "hidden", 0))
        bytes_format(&call->text, &full,
                     "Pieces of text left out because no person could see them: %lld.\n",
                     (long long)json_int_or(snapshot, "hidden", 0));
}

bool snapshot_write_page(struct tool_call *call, const json_t *snapshot, const char *tool,
                         int64_t page, int64_t tokens, struct error *err) {
    const json_t *lines = json_at(snapshot, "lines");
    size_t from = 0;
    int64_t pages = 0;
    for (size_t at = 0; !pages || at < json_array_size(lines); at = end_of_page(lines, at, tokens))
        if (++pages == page)
            from = at;
    if (page > pages)
        return error_set(err, ERR_INVALID, "page: the last one is %lld", (long long)pages);
    snapshot_write_address(call, snapshot);
    size_t left = json_array_size(lines) - from - snapshot_write_lines(call, lines, from, tokens);
    if (left)
        bytes_format(&call->text, err,
                     "This is page %lld of %lld, and %zu lines follow. Call %s with page=%lld, or "
                     "use browser_find.\n",
                     (long long)page, (long long)pages, left, tool, (long long)page + 1);
    write_hidden(call, snapshot);
    return true;
}

void snapshot_remember(struct tool_call *call, const json_t *snapshot) {
    json_decref(call->seen->lines);
    call->seen->lines = json_incref(json_at(snapshot, "lines"));
    call->seen->document = call->frames->document;
}

static bool has_loaded(const struct browser *browser) {
    return !browser->current || !browser->current->is_loading || browser_is_held_up(browser);
}

static bool has_no_requests(const struct browser *browser) {
    return !browser->current || !json_object_size(browser->current->requests) ||
           browser->has_new_approval || browser_is_held_up(browser);
}

/* An answer often leads to a change, and that to the next request. */
static void await_rest(struct tool_call *call) {
    struct browser *browser = call->browser;
    int64_t start_ms = clock_steady_ms();
    struct error err;
    do {
        if (!browser_wait(browser, has_loaded, start_ms + LOADING_MS - clock_steady_ms())) {
            browser->current->is_loading = false; /* or each later action would wait for it again */
            browser_add_notice(browser, "The page has not finished loading.");
            return;
        }
        bool is_in_time =
            browser_wait(browser, has_no_requests, start_ms + REQUESTS_MS - clock_steady_ms());
        struct frame *frame = frames_main(call->frames, &err);
        if (frame)
            json_decref(
                frames_call(call->frames, (struct element){frame, 0}, "awaitQuiet", NULL, &err));
        if (!is_in_time && has_loaded(browser))
            return;
    } while (!browser->is_closed && (!has_loaded(browser) || !has_no_requests(browser)));
}

static const char *without_indent(const json_t *line) {
    const char *text = json_string_value(line);
    return text + strspn(text, " ");
}

/* The lines of `these` that `those` lack, each as often as it is lacking. */
static json_t *subtract(const json_t *these, const json_t *those) {
    json_auto_t *counts = json_object();
    json_t *rest = json_array(), *line;
    size_t index;
    json_array_foreach (those, index, line) {
        json_int_t count = json_integer_value(json_object_get(counts, without_indent(line)));
        json_object_set_new(counts, without_indent(line), json_integer(count + 1));
    }
    json_array_foreach (these, index, line) {
        json_t *count = json_object_get(counts, without_indent(line));
        if (json_integer_value(count))
            json_integer_set(count, json_integer_value(count) - 1);
        else
            json_array_append(rest, line);
    }
    return rest;
}

/* A control that has only changed its state is among the added lines already. */
static json_t *find_removed(const json_t *before, const json_t *now, const json_t *added) {
    json_t *removed = subtract(before, now);
    for (size_t i = json_array_size(removed) <= 100 ? json_array_size(removed) : 0; i-- > 0;) {
        struct span rest = span_of(strstr(json_string_value(json_array_get(removed, i)), "[ref="));
        struct span reference = span_cut(&rest, ']');
        for (size_t k = 0; rest.data && k < json_array_size(added); k++) {
            struct span line = json_span(json_array_get(added, k));
            if (memmem(line.data, line.len, reference.data, reference.len + 1)) {
                json_array_remove(removed, i);
                break;
            }
        }
    }
    return removed;
}

static void write_some(struct tool_call *call, const json_t *lines) {
    struct error full;
    size_t left = json_array_size(lines) - snapshot_write_lines(call, lines, 0, CHANGE_TOKENS);
    if (left)
        bytes_format(&call->text, &full, "%zu more lines: use browser_find or browser_snapshot.\n",
                     left);
}

static void write_difference(struct tool_call *call, const json_t *now) {
    struct error full;
    json_auto_t *added = subtract(now, call->seen->lines);
    json_auto_t *removed = find_removed(call->seen->lines, now, added);
    if (json_array_size(added)) {
        bytes_add(&call->text, SPAN("New or changed:\n"), &full);
        write_some(call, added);
    }
    if (json_array_size(removed) > MOST_REMOVED_SHOWN) {
        bytes_format(&call->text, &full, "%zu lines are gone.\n", json_array_size(removed));
    } else if (json_array_size(removed)) {
        bytes_add(&call->text, SPAN("Gone:\n"), &full);
        write_some(call, removed);
    } else if (!json_array_size(added)) {
        bytes_add(&call->text, SPAN("The page has not changed.\n"), &full);
    }
}

bool snapshot_write_change(struct tool_call *call, struct error *err) {
    json_decref(take_json(&call->seen->paged));
    await_rest(call);
    if (!call->browser->current || browser_is_held_up(call->browser))
        return true;
    json_auto_t *snapshot = snapshot_take(call->frames, "snapshot", err);
    if (!snapshot)
        return err->kind == ERR_CONFLICT || error_prefix(err, "it was done, but");
    if (call->seen->document == call->frames->document) {
        write_difference(call, json_at(snapshot, "lines"));
    } else {
        snapshot_write_address(call, snapshot);
        write_some(call, json_at(snapshot, "lines"));
        write_hidden(call, snapshot);
    }
    snapshot_remember(call, snapshot);
    return true;
}
