/* Files that a script builds and gives to a page. Once a page has a file, it can send it in ways
 * that no request shows as a file, such as base64 in JSON or a WebSocket's message. So the host
 * checks these on their way in: Playwright's as the relay carries them, and others where
 * page/page_files.js holds back the event that brings them. */
#pragma once
#include "orchestrator/session/files/upload_checker.h"
#include "orchestrator/session/page/observer.h"

struct page_files;
extern const struct part page_files_part;
extern const struct command_handler page_files_commands;

struct page_files *page_files_new(struct session *session, struct observer *observer,
                                  struct file_log *log, struct upload_checker *checker);

int64_t page_files_largest(const struct page_files *files); /* -1 if none was accepted */
