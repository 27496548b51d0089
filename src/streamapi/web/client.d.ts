/** These are the types of client.js. Every time is in seconds. */

/** These are the HTTP parameters, as in a JSON body. */
export interface Query {
  where?: string | string[];
  fields?: string | string[];
  since?: string | number;
  until?: string | number;
  cursor?: string;
  follow?: boolean;
  latest?: boolean;
  last?: number;
  limit?: number;
  region?: string | string[];
  samples?: string | string[];
  [parameter: string]: unknown;
}

/** A function gives a fresh token. It is called at first, and whenever the token has ended. */
export type Key = string | (() => string | Promise<string>);

/** It is called before each wait. */
export type OnRetry = (error: StreamError, seconds: number) => void;

export interface CallOptions {
  signal?: AbortSignal;
  onRetry?: OnRetry;
  /** It is passed to JSON.parse. */
  reviver?: (key: string, value: any, context: { source: string }) => any;
}

export interface Warning {
  code: string;
  detail: string;
}

export interface Listing {
  name: string;
  kind: string;
  live: boolean;
}

export interface Dataset extends Listing {
  fields: string[];
  types?: Record<string, string>;
  time?: string;
  key?: string;
  topic?: string;
  sources?: string[];
  delay?: number;
  /** Only variants have these. */
  contigs?: string[];
  samples?: string[];
  /** It names the parts of each annotation, such as info.CSQ. */
  annotations?: Record<string, string[]>;
}

export interface Summary {
  count: number;
  skipped: number;
  warnings: Warning[];
  [measure: string]: any;
}

export interface Usage {
  usage: { dataset: string; day: string; requests: number; records: number; bytes: number }[];
  account: Record<string, any>;
}

/** A batch is what came up to one checkpoint. */
export interface Batch<Item = Record<string, any>> {
  /** It holds each record's JSON as sent, with every digit. */
  lines: string[];
  /** The lines are parsed when this is first asked for. */
  readonly records: Item[];
  warnings: Warning[];
  /** This is the position after this batch. */
  cursor: string;
  /** It runs from 0 to 1. */
  progress: number;
  /** It is true once a follower has caught up. */
  live: boolean;
}

/** Leaving the loop disconnects, and a new loop goes on from there. */
export interface Stream<Item = Record<string, any>> extends AsyncIterable<Batch<Item>> {
  /** This is the position after the last batch handed out. */
  readonly cursor: string | undefined;
  /** This is the first `start` record. */
  readonly start: Record<string, any> | undefined;
  /** This is the `end` record. Without it, there is more. */
  readonly end: Record<string, any> | undefined;
  /** Disconnects, and ends the loop that is reading. */
  close(): void;
}

/** A request was refused, or its stream broke for good. */
export class StreamError extends Error {
  constructor(code: string, detail: string, options?: { retry?: boolean; retryAfter?: number });
  code: string;
  retry: boolean;
  retryAfter: number;
}

export class Client {
  /** `retryFor` is how long to keep trying without progress; `timeout`, how late a heartbeat may be. */
  constructor(url: string | URL, options?: { key?: Key; retryFor?: number; timeout?: number });
  datasets(options?: CallOptions): Promise<Listing[]>;
  dataset(name: string, options?: CallOptions): Promise<Dataset>;
  summary(name: string, query?: Query, options?: CallOptions): Promise<Summary>;
  usage(options?: CallOptions): Promise<Usage>;
  stream<Item = Record<string, any>>(
    name: string,
    query?: Query,
    options?: { onRetry?: OnRetry },
  ): Stream<Item>;
}
