/* `vitrine-host --check`: starts the browser of the plan on standard input in a sandbox, and prints
 * its version. If the plan has "safeguards", it tries those of its engine, and prints {product,
 * kept}. It is a process of its own, since it gives up root. Returns the exit status. */
#pragma once

int trial_main(void);
