import './evidence.css';
import { Untrusted } from '../ui/parts';

export interface Check {
  ok: boolean;
  problems: { file: string; problem: string }[];
}

/** What a check of seals or of the audit log found wrong. */
export const Problems = ({ title, check }: { title: string; check: Check }) => (
  <div class="notice bad problems" role="alert">
    <strong>{title}</strong>
    <ul>
      {check.problems.map(({ file, problem }) => (
        <li>
          <code>
            <Untrusted text={file} />
          </code>{' '}
          <Untrusted text={problem} />
        </li>
      ))}
    </ul>
  </div>
);
