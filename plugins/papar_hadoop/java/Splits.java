package papar;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.CombineFileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.CombineFileSplit;

/** Hadoop's splits, by blocks and hosts. A mapper is given its ranges, and finds their records. */
public class Splits extends CombineFileInputFormat<Text, Text> {
  /** Only the client makes splits, so the names need not be in the job's configuration. */
  static final List<Path> FILES = new ArrayList<>();

  /** Unlike the usual listing, it takes no name for a glob, and hides none. */
  @Override
  protected List<FileStatus> listStatus(JobContext job) throws IOException {
    Configuration conf = job.getConfiguration();
    List<FileStatus> files = new ArrayList<>();
    for (Path path : FILES) {
      files.add(path.getFileSystem(conf).getFileStatus(path));
    }
    return files;
  }

  /** Whatever its name suggests, no file here is compressed. */
  @Override
  protected boolean isSplitable(JobContext job, Path file) {
    return true;
  }

  @Override
  public RecordReader<Text, Text> createRecordReader(InputSplit split, TaskAttemptContext task) {
    return new Ranges((CombineFileSplit) split);
  }

  private static class Ranges extends RecordReader<Text, Text> {
    private final CombineFileSplit split;
    private int at = -1;

    Ranges(CombineFileSplit split) {
      this.split = split;
    }

    @Override
    public void initialize(InputSplit split, TaskAttemptContext task) {}

    @Override
    public boolean nextKeyValue() {
      return ++at < split.getNumPaths();
    }

    @Override
    public Text getCurrentKey() {
      return new Text(split.getPath(at).toString());
    }

    @Override
    public Text getCurrentValue() {
      return new Text(split.getOffset(at) + " " + split.getLength(at));
    }

    @Override
    public float getProgress() {
      return Math.max(0, Math.min(1, (float) at / split.getNumPaths()));
    }

    @Override
    public void close() {}
  }
}
