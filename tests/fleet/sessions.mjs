// Sessions and their traces in the bucket, for the tests of a fleet's archive.
import fs from 'node:fs';
import { until } from '../support/server.mjs';
import { contentOf } from './documents.mjs';

export const list = (node, query = '') => node.api('GET', `/v1/sessions?${query}`);
export const listed = async (node, id) => (await list(node)).find((each) => each.id === id);
export const hasFolder = (node, id) => fs.existsSync(`${node.data}/sessions/${id}`);
export const act = (node, id, verb) =>
  node.request('POST', `/v1/sessions/${id}/${verb}`, { body: { reason: `to ${verb}` } });

export async function recordOf(fleet, id) {
  const key = `records/${id}.json`;
  const { status, body } = await fleet.s3('GET', key);
  return status === 200 ? contentOf(fleet, key, JSON.parse(body)) : {};
}

export const uploaded = (fleet, id) =>
  until(async () => (await recordOf(fleet, id)).files, `the upload of ${id}`);

/** Waits until `node` has the sealed session in its catalog, and so answers for it by itself. */
export const known = (node, id) =>
  until(async () => (await listed(node, id))?.sealed, `${node.name} to learn of ${id}`);

export async function finishedSession(fleet, node, options) {
  const { id } = await node.create(options);
  await node.release(id);
  await uploaded(fleet, id);
  return id;
}

export async function auditOf(node, query = '') {
  const lines = (await node.bytes(`/v1/audit?${query}`)).toString().split('\n');
  return lines.slice(0, -1).map((line) => JSON.parse(line));
}
