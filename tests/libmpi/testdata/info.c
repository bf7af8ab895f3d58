/* Info objects. */
#include "check.h"

static int has(MPI_Info info, const char *key, const char *want) {
	char value[MPI_MAX_INFO_VAL + 1];
	int found, length;
	MPI_Info_get(info, key, MPI_MAX_INFO_VAL, value, &found);
	if (!found) return want == NULL;
	MPI_Info_get_valuelen(info, key, &length, &found);
	return want && found && !strcmp(value, want) && length == (int)strlen(want);
}

TEST(keys_and_values) {
	char key[MPI_MAX_INFO_KEY + 1], copied[MPI_MAX_INFO_KEY + 1];
	int n, seen = 0;
	MPI_Info info, copy;
	MPI_Info_create(&info);
	MPI_Info_set(info, "z", "old");
	MPI_Info_set(info, "gone", "soon");
	MPI_Info_set(info, "Z", "upper");
	MPI_Info_set(info, "a", "first");
	MPI_Info_set(info, "z", "new");
	MPI_Info_delete(info, "gone");
	MPI_Info_dup(info, &copy);
	MPI_Info_get_nkeys(copy, &n);
	EQUAL(n, 3);
	FOR(i, n) {
		MPI_Info_get_nthkey(info, i, key);
		MPI_Info_get_nthkey(copy, i, copied);
		CHECK(!strcmp(key, copied));
		seen += key[0];
	}
	EQUAL(seen, 'z' + 'Z' + 'a');
	MPI_Info_set(info, "a", "changed");
	MPI_Info_free(&info);
	EQUAL(info, MPI_INFO_NULL);
	CHECK(has(copy, "z", "new") && has(copy, "Z", "upper") && has(copy, "a", "first") && has(copy, "gone", NULL));
	MPI_Info_free(&copy);
}

TEST(short_buffers) {
	char value[] = "#######";
	int found, room = 0;
	MPI_Info info;
	MPI_Info_create(&info);
	MPI_Info_set(info, "key", "abcdef");
	MPI_Info_get(info, "other", 3, value, &found);
	MPI_Info_get_string(info, "key", &room, value, &found);
	CHECK(found && room == 7 && !strcmp(value, "#######"));
	room = 3;
	MPI_Info_get_string(info, "key", &room, value, &found);
	CHECK(room == 7 && !memcmp(value, "ab\0####", 7));
	MPI_Info_get(info, "key", 3, value, &found); /* this length leaves the terminator out */
	CHECK(!memcmp(value, "abc\0###", 7));
	MPI_Info_free(&info);
}

TEST(hints_may_be_unknown) {
	int n = -1;
	void *memory;
	MPI_Info info, used;
	MPI_Comm comm;
	MPI_Info_create(&info);
	MPI_Info_set(info, "no_such_hint", "true");
	MPI_Comm_dup_with_info(WORLD, info, &comm);
	MPI_Comm_set_info(comm, info);
	MPI_Alloc_mem(8, info, &memory);
	MPI_Free_mem(memory);
	MPI_Comm_get_info(comm, &used);
	CHECK(used != info && used != MPI_INFO_NULL);
	MPI_Info_get_nkeys(MPI_INFO_ENV, &n);
	CHECK(n >= 0);
	MPI_Info_free(&used);
	MPI_Info_free(&info);
	MPI_Comm_free(&comm);
}

TEST(bad_input) {
	char text[MPI_MAX_INFO_VAL + 10] = {0};
	MPI_Info info;
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	MPI_Info_create(&info);
	memset(text, 'x', sizeof text - 1);
	FAILS(MPI_ERR_INFO_KEY, MPI_Info_set(info, text, "v"));
	FAILS(MPI_ERR_INFO_KEY, MPI_Info_set(info, "", "v"));
	FAILS(MPI_ERR_INFO_VALUE, MPI_Info_set(info, "k", text));
	FAILS(MPI_ERR_INFO_NOKEY, MPI_Info_delete(info, "k"));
	FAILS(MPI_ERR_ARG, MPI_Info_get_nthkey(info, 0, text));
	MPI_Info_free(&info);
}
