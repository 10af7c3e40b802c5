/* Perl: a hash of arrays, by string. */
#include <EXTERN.h>
#include <perl.h>

/* libc's err.h has functions of these names. */
#undef warn
#undef vwarn
#include "twin.h"

#define USERS (1 << 19)

static const char script[] =
	"my %users;"
	"$users{\"user:$_\"} = [$_, \"city $_\"] for $first .. $first + $keys - 1;"
	"sub { my $user = $users{\"user:$_[0]\"}; $user->[0] + length uc $user->[1] }";
/* Perl's macros use this name. */
static PerlInterpreter *my_perl;
static SV *function;

static struct draw build(void)
{
	static char name[] = "perl", nothing[] = "-e0", *words[] = { name, nothing, NULL };
	char **arguments = words;
	int count = 2;

	PERL_SYS_INIT3(&count, &arguments, &environ);
	my_perl = perl_alloc();
	perl_construct(my_perl);
	if (perl_parse(my_perl, NULL, count, arguments, NULL) || perl_run(my_perl))
		errx(1, "cannot start Perl");
	sv_setiv(get_sv("first", GV_ADD), FIRST_KEY);
	sv_setiv(get_sv("keys", GV_ADD), USERS);
	function = newSVsv(eval_pv(script, TRUE));
	return { .keys = USERS, .hot_keys = 128, .step = SCATTERED, .tail = 2 };
}

static uint64_t look_up(uint32_t key)
{
	uint64_t found;
	dSP;

	ENTER;
	SAVETMPS;
	PUSHMARK(SP);
	mXPUSHu(key);
	PUTBACK;
	call_sv(function, G_SCALAR);
	SPAGAIN;
	found = POPu;
	PUTBACK;
	FREETMPS;
	LEAVE;
	return found;
}
