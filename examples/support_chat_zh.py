"""中文客服：聊了几十轮之后，顾客最初的要求仍然原样留在上下文里，早先的订单也查得回来。"""

import json

from agent import MODEL, Agent, calls, says

from ctxfold import Context

GOODS = ["保温杯", "台灯", "蓝牙耳机", "雨伞", "登山包", "电热水壶"]
ORDERS = {
    f"A{number}": {
        "商品": GOODS[number % len(GOODS)],
        "状态": "运输中",
        "运单号": f"SF{number}8820",
        "金额": number - 60,
    }
    for number in range(120, 150)
}


def look_up(order: str):
    """按订单号查询订单。"""
    return json.dumps({"订单号": order, **ORDERS[order]}, ensure_ascii=False)


def script():
    yield says("您好，请告诉我订单号。")
    yield says("好的，只发短信。")
    for order, details in ORDERS.items():
        yield calls("look_up", order=order)
        yield says(f"订单 {order} 是{details['商品']}，正在运输中。")
    yield calls("ctxfold_recall", query="订单 A123 运单号")
    yield says("订单 A123 的运单号是 SF1238820，我会用短信通知您。")


RULE = "不要给我打电话，有事只发短信。"

ctx = Context(MODEL, budget=2_000, store=":memory:", preset="support")
chat = ctx.open(owner="顾客-42", conversation="查订单")
agent = Agent(chat, "你是网店的客服，请用中文简短回答。", [look_up], script())
for question in ["你好，我想查几个订单。", RULE, *(f"订单 {order} 到哪了？" for order in ORDERS)]:
    agent.ask(question)

print(agent.ask("之前那个 A123 的运单号是多少？"))
print("顾客的要求还在上下文里：", RULE in json.dumps(agent.view, ensure_ascii=False))
print("检索到的原文：", chat.search("A123 运单号")[0].text)

ctx.forget(owner="顾客-42")
print("删除之后剩下的消息：", len(chat.history()))
