#include "orchestrator/server/profiles/saves.h"
#include "tests/support/unit.h"

Test(saves, a_stored_description_comes_back_unchanged) {
    json_auto_t *stored =
        unit_json("{'id': 'a', 'persist': false, 'version': 1, 'savedVersion': 2,"
                  " 'renewedVersion': 3, 'offeredIn': 'a.offered', 'error': 'the disk is full'}");
    struct saves saves;
    saves_init_stored(&saves, stored);
    json_auto_t *described = saves_describe(&saves);
    cr_assert(json_equal(described, stored));
    saves_clear(&saves);
    saves_init_stored(&saves, NULL);
    cr_assert_null(saves_describe(&saves));
    saves_clear(&saves);
}

Test(saves, checkpoints_and_failures_are_in_the_list_alone_which_keeps_the_last_hundred) {
    struct saves saves;
    saves_init(&saves, "a", true, 0);
    for (int version = 1; version <= 100; version++)
        saves_add(&saves, SAVE_CHECKPOINT, version, NULL);
    cr_assert_eq(json_int_or(json_array_get(saves.list, 0), "version", 0), 1);
    json_auto_t *failed = unit_json("{'context': 'a.offered', 'reason': 'offer', 'failed': 'no'}");
    cr_assert(json_equal(saves_add(&saves, SAVE_OFFER, 0, "no"), failed));
    cr_assert_eq(json_array_size(saves.list), 100);
    cr_assert_eq(json_int_or(json_array_get(saves.list, 0), "version", 0), 2);
    json_auto_t *described = saves_describe(&saves);
    json_auto_t *bare = unit_json("{'id': 'a', 'persist': true}");
    cr_assert(json_equal(described, bare));
    saves_clear(&saves);
}

Test(saves, recovery_adds_each_version_once_with_its_own_time) {
    json_auto_t *found = unit_json("[{'reason': 'renewal', 'version': 2, 'createdAt': 'then'},"
                                   " {'reason': 'offer', 'version': 2, 'createdAt': 'later'}]");
    struct saves saves;
    saves_init(&saves, "a", false, 1);
    saves_add(&saves, SAVE_RENEWAL, 2, NULL);
    saves_recover(&saves, found);
    cr_assert_eq(json_array_size(saves.list), 2);
    cr_assert_str_eq(json_text_at(json_array_get(saves.list, 1), "savedAt"), "later");
    cr_assert_str_eq(saves.offered_in, "a.offered");
    saves_clear(&saves);
}
