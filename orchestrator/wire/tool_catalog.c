#include "orchestrator/wire/tool_catalog.h"

#include "base/memory.h"
#include "base/text.h"

#define LONGEST_WAIT_SECONDS 300

static bool check_seconds(json_t *value, struct error *err) {
    double seconds = json_number_value(value);
    return (json_is_number(value) && seconds >= 0 && seconds <= LONGEST_WAIT_SECONDS) ||
           error_set(err, ERR_INVALID, "must be a number of seconds from 0 to %d",
                     LONGEST_WAIT_SECONDS);
}

static bool check_filled(json_t *value, struct error *err) {
    return json_string_length(value) || error_set(err, ERR_INVALID, "must not be empty");
}

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define TEXT(name) \
    { name, SCHEMA_TEXT, .required = true, .max = 1 << 20 }
#define REFERENCE(name) \
    { name, SCHEMA_TEXT, .required = true, .max = 32 }
#define SOUGHT(name, needed) \
    { name, SCHEMA_TEXT, needed, .max = 1000, .check = check_filled }
#define FLAG(name) \
    { name, SCHEMA_BOOLEAN, .required = false }
#define PAGES                                                   \
    {"page", SCHEMA_INTEGER, .min = 1, .max = 1000000}, {       \
        "maxTokens", SCHEMA_INTEGER, .min = 100, .max = 1000000 \
    }
#define INTENT \
    { "intent", SCHEMA_TEXT, .max = 1000 }
#define ARGUMENTS(...) ((const struct schema[]){__VA_ARGS__, {0}})

static const struct schema any_text = {.type = SCHEMA_TEXT, .max = 4096};
static const struct schema modifier = {.type = SCHEMA_TEXT,
                                       CHOICES("Alt", "Control", "ControlOrMeta", "Meta", "Shift")};
static const struct schema field = {
    .type = SCHEMA_OBJECT,
    .fields = ARGUMENTS(
        REFERENCE("target"),
        {"type", SCHEMA_TEXT, CHOICES("textbox", "checkbox", "radio", "combobox", "slider")},
        TEXT("value"))};

/* A model reads these in every conversation, so each word has a cost. */
static const struct tool_definition tools[] = {
    {"browser_navigate", "Open a URL.", ARGUMENTS(TEXT("url"), INTENT), false},
    {"browser_navigate_back", "Go back.", ARGUMENTS(INTENT), false},
    {"browser_snapshot",
     "Show the page's text and controls. Pass a control's ref to other tools as target.",
     ARGUMENTS(PAGES, INTENT), true},
    {"browser_find", "Show the snapshot's lines that contain a text.",
     ARGUMENTS(SOUGHT("text", true), INTENT), true},
    {"browser_read", "Read the page as Markdown, with link URLs.", ARGUMENTS(PAGES, INTENT), true},
    {"browser_click", "Click.",
     ARGUMENTS(REFERENCE("target"), FLAG("doubleClick"),
               {"button", SCHEMA_TEXT, CHOICES("left", "right", "middle")},
               {"modifiers", SCHEMA_LIST, .item = &modifier, .max = 5}, INTENT),
     false},
    {"browser_type", "Replace a field's text. submit presses Enter; slowly types key by key.",
     ARGUMENTS(REFERENCE("target"), TEXT("text"), FLAG("submit"), FLAG("slowly"), INTENT), false},
    {"browser_type_secret", "Type a stored secret, by its name, without seeing it.",
     ARGUMENTS(REFERENCE("target"), TEXT("name"), FLAG("submit"), INTENT), false},
    {"browser_fill_form", "Fill several fields. A checkbox takes \"true\" or \"false\".",
     ARGUMENTS({"fields", SCHEMA_LIST, .required = true, .item = &field, .max = 200}, INTENT),
     false},
    {"browser_select_option", "Choose in a dropdown.",
     ARGUMENTS(REFERENCE("target"),
               {"values", SCHEMA_LIST, .required = true, .item = &any_text, .max = 200}, INTENT),
     false},
    {"browser_press_key", "Press a key, such as Enter or Control+a.",
     ARGUMENTS(TEXT("key"), INTENT), false},
    {"browser_hover", "Hover.", ARGUMENTS(REFERENCE("target"), INTENT), false},
    {"browser_drag", "Drag and drop.",
     ARGUMENTS(REFERENCE("startTarget"), REFERENCE("endTarget"), INTENT), false},
    {"browser_wait_for", "Wait for text to appear or go, for time seconds, or for an approval.",
     ARGUMENTS(SOUGHT("text", false), SOUGHT("textGone", false),
               {"time", SCHEMA_ANY, .check = check_seconds}, INTENT),
     true},
    {"browser_tabs", "Manage tabs.",
     ARGUMENTS({"action", SCHEMA_TEXT, .required = true, CHOICES("list", "new", "close", "select")},
               {"index", SCHEMA_INTEGER, .max = 1000}, {"url", SCHEMA_TEXT, .max = 1 << 20},
               INTENT),
     false},
    {"browser_handle_dialog", "Answer a dialog.",
     ARGUMENTS({"accept", SCHEMA_BOOLEAN, .required = true},
               {"promptText", SCHEMA_TEXT, .max = 1 << 20}, INTENT),
     false},
    {"browser_file_upload", "Answer a file chooser with /downloads/NAME or /tmp/.uploads/NAME.",
     ARGUMENTS({"paths", SCHEMA_LIST, .item = &any_text, .max = 200}, INTENT), false},
    {"browser_downloads", "List downloads.", ARGUMENTS(INTENT), true},
    {"browser_take_screenshot", "Take a screenshot.",
     ARGUMENTS({"type", SCHEMA_TEXT, CHOICES("png", "jpeg")}, FLAG("fullPage"),
               {"target", SCHEMA_TEXT, .max = 32}, INTENT),
     true},
    {"browser_evaluate", "Run () => {...}, or (element) => {...} on target.",
     ARGUMENTS(TEXT("function"), {"target", SCHEMA_TEXT, .max = 32}, INTENT), false},
    {"browser_hand_over", "Ask a person to take over, and wait until they hand back.",
     ARGUMENTS(SOUGHT("reason", true), {"timeoutSeconds", SCHEMA_INTEGER, .min = 1, .max = 3600},
               INTENT),
     false},
    {TOOL_CLOSE, "Close the browser and seal its evidence.", ARGUMENTS(INTENT), false},
};

const struct tool_definition *tool_catalog_find(const char *name, struct error *err) {
    const struct tool_definition *nearest = tools;
    for (size_t i = 0; name && i < COUNT(tools); i++)
        if (text_distance(name, tools[i].name) < text_distance(name, nearest->name))
            nearest = &tools[i];
    if (text_equals(name, nearest->name))
        return nearest;
    error_set(err, ERR_NOT_FOUND, "there is no such tool; the nearest is %s", nearest->name);
    return NULL;
}

/* Models know both generations of Playwright MCP's names, and its descriptions of elements. */
static void rename_arguments(json_t *arguments) {
    static const struct text_pair renamed[] = {
        {"ref", "target"}, {"startRef", "startTarget"}, {"endRef", "endTarget"}};
    static const char *const ignored[] = {"element", "startElement", "endElement"};
    for (size_t i = 0; i < COUNT(renamed); i++) {
        if (json_at(arguments, renamed[i].name) && !json_at(arguments, renamed[i].value)) {
            json_object_set(arguments, renamed[i].value, json_at(arguments, renamed[i].name));
            json_object_del(arguments, renamed[i].name);
        }
    }
    for (size_t i = 0; i < COUNT(ignored); i++)
        json_object_del(arguments, ignored[i]);
}

bool tool_catalog_check(const struct tool_definition *tool, json_t *arguments, struct error *err) {
    json_t *each;
    size_t index;
    rename_arguments(arguments);
    json_array_foreach (json_at(arguments, "fields"), index, each) {
        rename_arguments(each);
        json_object_del(each, "name");
    }
    return schema_check(&(struct schema){.type = SCHEMA_OBJECT, .fields = tool->arguments},
                        arguments, err);
}

/* Without the limits, which an error names if they are ever met. */
static json_t *describe(const struct schema *schema) {
    static const char *const types[] = {
        [SCHEMA_OBJECT] = "object",   [SCHEMA_LIST] = "array",      [SCHEMA_TEXT] = "string",
        [SCHEMA_INTEGER] = "integer", [SCHEMA_BOOLEAN] = "boolean", [SCHEMA_ANY] = "number"};
    json_t *described = json_pack("{ss so*}", "type", types[schema->type], "items",
                                  schema->item ? describe(schema->item) : NULL);
    json_auto_t *choices = json_array(), *required = json_array();
    for (const char *const *choice = schema->choices; choice && *choice; choice++)
        json_array_append_new(choices, json_string(*choice));
    for (const struct schema *member = schema->fields; member && member->key; member++) {
        AUTO_FREE char *path = memory_format("properties.%s", member->key);
        json_put(described, path, describe(member));
        if (member->required)
            json_array_append_new(required, json_string(member->key));
    }
    if (json_array_size(choices))
        json_object_set(described, "enum", choices);
    if (json_array_size(required))
        json_object_set(described, "required", required);
    return described;
}

json_t *tool_catalog_list(void) {
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT(tools); i++)
        json_array_append_new(
            list, json_pack("{ss ss so so*}", "name", tools[i].name, "description",
                            tools[i].description, "inputSchema",
                            describe(&(struct schema){.type = SCHEMA_OBJECT,
                                                      .fields = tools[i].arguments}),
                            "annotations",
                            tools[i].only_reads ? json_pack("{sb}", "readOnlyHint", true) : NULL));
    return list;
}
