// From the state to the parameters that the daemon takes.

import { parseSpan } from "./state.js";
import { DAY } from "./times.js";

/** @typedef {import("./state.js").State} State */
/** @typedef {import("./answers.js").Params} Params */

export const TEXT_FILTERS = ["workload", "pod", "comm", "pid", "thread", "cgroup", "object",
	"symbol", "cause", "level"];
export const FLAG_FILTERS = ["user", "kernel"];

/**
 * @param {State} state
 * @returns {Params}
 */
export function filters(state) {
	/** @type {Params} */
	const params = {};

	for (const name of [...TEXT_FILTERS, "event"])
		params[name] = state[name];
	for (const name of FLAG_FILTERS)
		params[name] = state[name] ? true : undefined;
	// The daemon explains a pid that is no number.
	if (/^\d+$/.test(state.pid ?? ""))
		params.pid = Number(state.pid);
	return params;
}

/** @param {Span} span */
export const spanParams = span => ({ since: `@${span.from}`, until: `@${span.to}` });

/**
 * A day before the end; but a history of minutes would be a sliver of that.
 * @param {string | undefined} until
 * @param {number} oldest
 * @param {number} now
 */
function usualStart(until, oldest, now) {
	if (until)
		return /^@[\d.]+$/.test(until) ? `@${Number(until.slice(1)) - DAY}` : undefined;
	return oldest > now - DAY ? `@${Math.floor(Math.min(oldest, now - 1))}` : "24h";
}

/** What one view is about, and what the daemon can say of it. */
export class Scope {
	/**
	 * @param {State} state
	 * @param {Status} status
	 * @param {number} now
	 */
	constructor(state, status, now) {
		this.state = state;
		this.status = status;
		this.selection = parseSpan(state.select);
		this.base = parseSpan(state.base);
		this.filters = filters(state);
		this.isLive = !state.until && !state.record;
		this.since = state.since ?? usualStart(state.until, status.store.oldest ?? now, now);
	}

	/** @returns {Params} For the whole of the timeline. */
	whole() {
		const { record, until } = this.state;

		return { ...this.filters, ...record ? { record } : { since: this.since, until } };
	}

	/** @returns {Params} For a part of it: by default the selection, if there is one. */
	part(span = this.selection) {
		return span ? { ...this.filters, ...spanParams(span) } : this.whole();
	}

	/** @returns {Params} For a list of functions, which may be ranked by CPU time instead. */
	ranking() {
		return this.state.rank === "cpu" && this.hasCpuTime() ? { event: "cpu-clock" } : {};
	}

	/** CPU time has no cause or level. */
	hasCpuTime() {
		return this.samples("cpu-clock") && !this.state.cause && !this.state.level;
	}

	/** @param {number} usual */
	limit(usual) {
		return /^\d+$/.test(this.state.limit ?? "") ? Number(this.state.limit) : usual;
	}

	/** @param {string} name */
	samples(name) {
		return this.status.events.some(event => event.name === name);
	}
}
