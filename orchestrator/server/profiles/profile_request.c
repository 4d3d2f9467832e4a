#include "orchestrator/server/profiles/profile_request.h"

#include "base/memory.h"
#include "orchestrator/server/profiles/profiles_private.h"

struct profile_request {
    struct profiles *profiles;
    struct profile_folder folder;
    bool writes;
    struct profile_wait *wait;
    struct profile_lease *lease;
    done_fn *on_retry;
    void *user;
};

struct profile_request *profile_request_new(struct profiles *profiles, done_fn *on_retry,
                                            void *user) {
    struct profile_request *request = memory_new(sizeof *request);
    *request = (struct profile_request){
        .profiles = profiles,
        .wait = profile_wait_new(profiles->loop, &profiles->table, on_retry, user),
        .on_retry = on_retry,
        .user = user};
    return request;
}

static void release(struct profile_request *request) {
    if (request->lease)
        request->profiles->store->ops->release(request->lease);
    request->lease = NULL;
}

void profile_request_free(struct profile_request *request) {
    if (!request)
        return;
    release(request);
    profile_wait_free(request->wait);
    free(request);
}

bool profile_request_waits(struct profile_request *request, const char *identity,
                           const char *context, bool writes) {
    request->folder = profile_store_folder(request->profiles->store, identity, context);
    request->writes = writes;
    return profile_wait_begin(request->wait, &request->folder,
                              writes ? PROFILE_INTENT_WRITE : PROFILE_INTENT_READ);
}

bool profile_request_check_free(const struct profile_request *request, struct error *err) {
    const struct profile_use *writer =
        profile_table_writer(&request->profiles->table, &request->folder);
    if (writer && request->writes)
        return profile_refuse_held(&request->folder, &writer->session, err);
    return true;
}

bool profile_request_is_ready(const struct profile_request *request) {
    return request->profiles->store->ops->is_current(request->lease, &request->folder,
                                                     request->writes);
}

void profile_request_acquire(struct profile_request *request) {
    struct profile_store *store = request->profiles->store;
    release(request);
    request->lease = store->ops->acquire(store, &request->folder,
                                         (struct profile_access){.writes = request->writes},
                                         request->on_retry, request->user);
}
