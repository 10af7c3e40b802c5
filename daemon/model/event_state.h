/* What an event is doing while the daemon is not paused. */
#pragma once

enum event_state {
	EVENT_COUNTING,
	EVENT_WAITING, /* a hardware event with no count yet, and too little work to judge it by */
	EVENT_DEAD, /* it opened, but has counted nothing through real work */
	EVENT_STARVED, /* it has not had a counter lately */
};
