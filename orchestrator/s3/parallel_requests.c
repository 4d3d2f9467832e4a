#include "orchestrator/s3/parallel_requests.h"

#include <stdatomic.h>
#include <uv.h>

#define MAX_EXTRA_THREADS 7
#define ITEMS_WORTH_A_THREAD 16 /* which has to open a connection of its own */

struct spread {
    const json_t *items;
    bool (*work)(void *user, json_t *item, struct error *err);
    void *user;
    struct error *err;
    atomic_size_t next;
    atomic_bool failed;
};

static void take_items(void *user) {
    struct spread *spread = user;
    struct error err;
    while (!spread->failed) {
        json_t *item = json_array_get(spread->items, spread->next++);
        if (!item)
            return;
        if (!spread->work(spread->user, item, &err) && !atomic_exchange(&spread->failed, true))
            *spread->err = err;
    }
}

bool parallel_requests_over(const json_t *items,
                            bool (*work)(void *user, json_t *item, struct error *err), void *user,
                            struct error *err) {
    struct spread spread = {.items = items, .work = work, .user = user, .err = err};
    uv_thread_t threads[MAX_EXTRA_THREADS];
    size_t started = 0;
    while (started < MAX_EXTRA_THREADS && started < json_array_size(items) / ITEMS_WORTH_A_THREAD &&
           uv_thread_create(&threads[started], take_items, &spread) == 0)
        started++;
    take_items(&spread);
    while (started)
        uv_thread_join(&threads[--started]);
    return !spread.failed;
}
