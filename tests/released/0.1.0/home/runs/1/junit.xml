<?xml version='1.0' encoding='utf-8'?>
<testsuites tests="3" failures="0" errors="0" skipped="1" time="0.001">
  <testsuite name="tests/sum_test.py" tests="3" failures="0" errors="0" skipped="1" time="0.001">
    <testcase classname="tests.sum_test" name="test_total" time="0.000">
      <properties>
        <property name="outcome" value="passed" />
      </properties>
    </testcase>
    <testcase classname="tests.sum_test" name="test_empty" time="0.000">
      <properties>
        <property name="outcome" value="passed" />
      </properties>
    </testcase>
    <testcase classname="tests.sum_test" name="test_on_a_gpu" time="0.000">
      <properties>
        <property name="outcome" value="skipped" />
      </properties>
      <skipped type="skipped" message="needs a GPU" />
    </testcase>
  </testsuite>
</testsuites>