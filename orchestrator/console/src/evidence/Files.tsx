import { isLive, type Session, sessionPath } from '../api';
import { withProof } from '../signin/proofs';
import { formatSize } from '../ui/format';
import { useGet } from '../ui/hooks';
import { ErrorNotice, Untrusted } from '../ui/parts';

interface SessionFile {
  id: string;
  kind: 'download' | 'upload';
  name?: string;
  size?: number;
  sha256?: string;
  verdict: string;
  reason?: string;
}

export function Files({ session }: { session: Session }) {
  const path = sessionPath(session.id, '/files');
  const { data, error } = useGet<SessionFile[]>(path, isLive(session) ? 3000 : undefined);
  if (!data?.length)
    return error ? <ErrorNotice error={error} /> : <span class="soft">{data && 'None'}</span>;
  return (
    <ul class="files" aria-label="Files">
      {data.map(({ id, kind, name = '', size = 0, sha256, verdict, reason = '' }) => (
        <li>
          <Untrusted text={name} line limit={255} />
          {verdict === 'allow' ? (
            <>
              <span class="soft" title={`SHA-256 ${sha256}`}>
                {kind}, {formatSize(size)}
              </span>
              <a href={withProof(`${path}/${encodeURIComponent(id)}`)} download>
                Save
              </a>
            </>
          ) : (
            <span class="refused">
              The {kind} was not kept: <Untrusted text={reason} />
            </span>
          )}
        </li>
      ))}
    </ul>
  );
}
