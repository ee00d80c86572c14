from sczoo.hardware import processor_name

CPUINFO = """processor\t: 0
vendor_id\t: AuthenticAMD
cpu family\t: {}
model\t\t: {}
model name\t: AMD EPYC
stepping\t: 1
"""


def test_processors_that_share_a_name_are_told_apart_by_their_generation():
    assert processor_name(2 * CPUINFO.format(26, 2)) == "AMD EPYC (family 26, model 2)"
    assert processor_name(CPUINFO.format(25, 1)) == "AMD EPYC (family 25, model 1)"


def test_a_processor_that_tells_no_generation_keeps_its_name():
    cpuinfo = "processor\t: 0\nmodel name\t: ARMv8 Processor rev 1 (v8l)\nBogoMIPS\t: 50.00\n"
    assert processor_name(cpuinfo) == "ARMv8 Processor rev 1 (v8l)"
