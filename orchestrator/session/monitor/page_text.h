/* Runs page_text.js and hidden_text.js in the observer's world of every frame, if the policy has a
 * detector on that needs them. Their reports come through the observer:
 *
 *   text     {url, text, title?, links?}; the title comes only when it or the URL has changed
 *   hidden   {url?, how, text} */
#pragma once
#include "orchestrator/session/browser/tabs.h"

struct page_text;
extern const struct part page_text_part;

/* Call it after observer_new, whose script has to run first. */
struct page_text *page_text_new(struct session *session, struct tabs *tabs);
