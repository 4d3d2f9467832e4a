/* The XML that a store answers with, as JSON. No I/O; for any thread.
 *
 * An element becomes an object with its name as S3_XML_NAME. A child that has only text is a string
 * under its own name. The root's other children are in the array S3_XML_ITEMS, in their order, and
 * what lies deeper than their children is dropped. */
#pragma once
#include "base/json.h"

#define S3_XML_NAMESPACE "http://s3.amazonaws.com/doc/2006-03-01/"
#define S3_XML_NAME "#name"
#define S3_XML_ITEMS "#items"
#define S3_XML_LIMIT ((size_t)4 << 20)
#define S3_XML_DEPTH 16
#define S3_XML_ELEMENTS 50000

bool s3_xml_load(struct error *err); /* loads expat, on first use */
/* NULL for what is not well-formed, has a DOCTYPE, or passes a limit. */
json_t *s3_xml_read(struct span text);
bool s3_xml_is(const json_t *element, const char *name); /* accepts NULL */
