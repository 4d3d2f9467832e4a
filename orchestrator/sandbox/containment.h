/* `vitrine-host --containment`: starts two sandboxes by the plan on standard input, each with
 * vitrine-probe in the browser's place. One stands for another session. The other tries to reach
 * that one's fixtures and the host's. It prints {kernel, checks, openCalls, ...}, where each check
 * is {name, ok}, or else why it could not try. Returns the exit status. */
#pragma once

int containment_main(void);
