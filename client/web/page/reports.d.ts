// What the page reads of the daemon's results. docs/protocol.md describes them.

type Maybe<T> = T | null | undefined;

interface Span { from: number; to: number }
interface Tally { samples: number; value: number }
interface SampledEvent { name: string; unit: string; source: string; description: string }
interface Result extends Span { event: SampledEvent; covered: number; total: Tally; notes: string[] }

interface Status {
	/** Added by cachectl web. */
	host: string;
	sees: string;
	stacks: boolean;
	paused_until: Maybe<number>;
	events: SampledEvent[];
	problems?: { message: string }[];
	store: { oldest: Maybe<number> };
}

interface Moment {
	kind: string;
	time: number;
	name: Maybe<string>;
	workload: Maybe<string>;
	comm: Maybe<string>;
	object: Maybe<string>;
	build_id: Maybe<string>;
}
interface Series { workload: Maybe<string>; other: boolean; cpu: Maybe<number[]>; value: number[] }
interface Timeline extends Span {
	step: number;
	covered: number[];
	value_covered: number[];
	event: SampledEvent;
	series: Series[];
	gaps: Span[];
	moments: Moment[];
	notes: string[];
}

interface Code { object: Maybe<string>; symbol: Maybe<string>; other?: boolean }
interface Change extends Code {
	time: number;
	ended: Maybe<number>;
	workload: string;
	comm: string;
	largest_symbol: Maybe<string>;
	event: string;
	kind: string;
	rose: boolean;
	summary: string;
	base_rate: number;
	target_rate: number;
	base_cpu_rate: Maybe<number>;
	target_cpu_rate: Maybe<number>;
	base_wait_rate: Maybe<number>;
	target_wait_rate: Maybe<number>;
	cause: Maybe<string>;
	base_latency_ns: Maybe<number>;
	latency_ns: Maybe<number>;
	base: Span;
	target: Span;
	moments: Moment[];
	began: { workload: string; comm: string; base_cpu_rate: number; cpu_rate: number }[];
	commands: string[];
}
interface Changes extends Span {
	event: SampledEvent;
	programs: number;
	rows: Change[];
	more_rows: number;
	notes: string[];
}

interface Row extends Code, Tally {
	share: number;
	cpu: Maybe<number>;
	cpu_samples: Maybe<number>;
	wait: Maybe<number>;
	depth: number;
	self_samples: number;
	truncated?: boolean;
	type: Maybe<string>;
	workload: Maybe<string>;
	namespace: Maybe<string>;
	pod: Maybe<string>;
	container: Maybe<string>;
}
interface Rows extends Result {
	total: Tally & { cpu: Maybe<number>; wait: Maybe<number> };
	rows: Row[];
	more_rows: number;
}

interface Sharer {
	thread: string;
	symbol: Maybe<string>;
	access: Maybe<string>;
	line_offset: number;
	field: Maybe<string>;
}
interface Evidence {
	access?: string;
	dependent?: boolean;
	latency_ns?: number;
	working_set?: number;
	span?: number;
	stride?: number;
	page_size?: number;
	huge_pages?: string;
	sharers?: Sharer[];
}
interface Wait extends Code, Tally {
	file: Maybe<string>;
	line: Maybe<number>;
	own_function: Maybe<string>;
	type: Maybe<string>;
	field: Maybe<string>;
	share: number;
	cpu_share: Maybe<number>;
	saves_at_most: Maybe<number>;
	cause: Maybe<string>;
	level: Maybe<string>;
	evidence: Evidence;
	advice: string;
}
interface Why extends Result {
	rows: Wait[];
	more_rows: number;
	pressure: { comm: string; advice: string }[];
}

interface Place { file: Maybe<string>; line: Maybe<number>; function: Maybe<string>; own?: number }
interface CountedLine { file: string; line: number; values: number[] }
interface Instruction {
	offset: number;
	text: Maybe<string>;
	target?: number;
	target_symbol?: string;
	place?: number;
	cause?: Maybe<string>;
	in_loop?: boolean;
	values?: number[];
}
interface Annotation extends Result, Code {
	suggestions?: string[];
	language?: string;
	offset?: number;
	address?: string;
	columns: (Tally & { event: SampledEvent })[];
	places: Place[];
	instructions: Instruction[];
	own_lines: CountedLine[];
	source_lines?: CountedLine[];
	hot_access?: { offset: number; kind: string; exact: boolean };
	/** Added by cachectl web. */
	source_text: { file: string; line: number; text: string }[];
}

interface Field {
	name: Maybe<string>;
	declaration: string;
	offset: number;
	size: number;
	bit_size?: number;
	field?: Maybe<string>;
	depth?: number;
	hole_bits?: number;
	contended?: boolean;
	hot?: boolean;
	counts?: Tally[];
}
interface Layout extends Result {
	object: string;
	type: string;
	size: number;
	line_size: number;
	counts: Tally[];
	uncertain: Tally[];
	fields: Field[];
	contended_lines: number[];
	suggestion?: {
		reason: Maybe<string>;
		size: number;
		lines_before: number;
		lines_after: number;
		fields: Field[];
	};
}

interface Difference extends Code {
	base_rate: number;
	target_rate: number;
	base_value: number;
	target_value: number;
	base_samples: number;
	target_samples: number;
	base_cpu: Maybe<number>;
	target_cpu: Maybe<number>;
	ratio_low: Maybe<number>;
	ratio_high: Maybe<number>;
	significant: boolean;
}
interface Diff {
	event: SampledEvent;
	base: Result;
	target: Result;
	headline: { label: Maybe<string>; text: string }[];
	rows: Difference[];
	more_rows: number;
	notes: string[];
}
