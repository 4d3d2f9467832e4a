#include "orchestrator/s3/s3_xml.h"

#include "base/text.h"

#include <dlfcn.h>
#include <expat.h>
#include <pthread.h>

static struct { /* set once */
    bool loaded;
    __typeof__(XML_ParserCreate) *ParserCreate;
    __typeof__(XML_SetUserData) *SetUserData;
    __typeof__(XML_SetElementHandler) *SetElementHandler;
    __typeof__(XML_SetCharacterDataHandler) *SetCharacterDataHandler;
    __typeof__(XML_SetStartDoctypeDeclHandler) *SetStartDoctypeDeclHandler;
    __typeof__(XML_Parse) *Parse;
    __typeof__(XML_StopParser) *StopParser;
    __typeof__(XML_ParserFree) *ParserFree;
} expat;

static void load_expat(void) {
    void *library = dlopen("libexpat.so.1", RTLD_NOW);
#define LOAD(name) (expat.name = dlsym(library, "XML_" #name))
    expat.loaded = library && LOAD(ParserCreate) && LOAD(SetUserData) && LOAD(SetElementHandler) &&
                   LOAD(SetCharacterDataHandler) && LOAD(SetStartDoctypeDeclHandler) &&
                   LOAD(Parse) && LOAD(StopParser) && LOAD(ParserFree);
#undef LOAD
}

bool s3_xml_load(struct error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_expat);
    return expat.loaded ||
           error_set(err, ERR_UNAVAILABLE,
                     "a fleet needs expat; install it: sudo apt-get install libexpat1");
}

enum level { IN_ROOT = 1, IN_CHILD, IN_GRANDCHILD };

struct reader {
    XML_Parser parser;
    json_t *root, *child;
    struct bytes text; /* since the last tag */
    int depth, elements;
    bool is_leaf; /* the last tag was an opening one */
};

static void opened(void *user, const char *name, const char **attributes) {
    (void)attributes;
    struct reader *reader = user;
    reader->text.len = 0;
    reader->is_leaf = true;
    if (++reader->depth > S3_XML_DEPTH || ++reader->elements > S3_XML_ELEMENTS) {
        expat.StopParser(reader->parser, false);
    } else if (reader->depth == IN_ROOT) {
        reader->root = json_pack("{ss s[]}", S3_XML_NAME, name, S3_XML_ITEMS);
    } else if (reader->depth == IN_CHILD) {
        json_decref(reader->child);
        reader->child = json_pack("{ss}", S3_XML_NAME, name);
    }
}

static void closed(void *user, const char *name) {
    struct reader *reader = user;
    struct span text = bytes_span(&reader->text);
    if (reader->is_leaf && (reader->depth == IN_CHILD || reader->depth == IN_GRANDCHILD))
        json_object_set_new(reader->depth == IN_CHILD ? reader->root : reader->child, name,
                            json_stringn(text.data, text.len));
    else if (reader->depth == IN_CHILD)
        json_array_append(json_object_get(reader->root, S3_XML_ITEMS), reader->child);
    reader->is_leaf = false;
    reader->depth--;
}

static void add_text(void *user, const char *text, int len) {
    struct reader *reader = user;
    struct error err;
    if (!bytes_append(&reader->text, text, (size_t)len, &err))
        expat.StopParser(reader->parser, false);
}

static void refuse_doctype(void *user, const char *name, const char *system, const char *public,
                           int has_subset) {
    (void)name;
    (void)system;
    (void)public;
    (void)has_subset;
    expat.StopParser(((struct reader *)user)->parser, false);
}

json_t *s3_xml_read(struct span text) {
    struct error err;
    text = span_trim(text); /* a store sends spaces while it works */
    if (!text.len || text.len > S3_XML_LIMIT || !s3_xml_load(&err))
        return NULL;
    struct reader reader = {.parser = expat.ParserCreate("UTF-8"), .text.limit = S3_XML_LIMIT};
    if (!reader.parser)
        return NULL;
    expat.SetUserData(reader.parser, &reader);
    expat.SetElementHandler(reader.parser, opened, closed);
    expat.SetCharacterDataHandler(reader.parser, add_text);
    expat.SetStartDoctypeDeclHandler(reader.parser, refuse_doctype);
    bool whole = expat.Parse(reader.parser, text.data, (int)text.len, true) == XML_STATUS_OK;
    expat.ParserFree(reader.parser);
    bytes_clear(&reader.text);
    json_decref(reader.child);
    json_auto_t *root = reader.root;
    return whole ? take_json(&root) : NULL;
}

bool s3_xml_is(const json_t *element, const char *name) {
    return text_equals(json_string_value(json_object_get(element, S3_XML_NAME)), name);
}
